//! Running a program on either back end.

use super::{Context, KernelTime, Program, Storage};
use crate::{Cost, Progress, Result, cpu, gpu};

/// A [`Program`] with its memory, ready to run again and again.
pub struct Plan {
    executor: Executor,
    cost: Cost,
}

enum Executor {
    Gpu(Box<gpu::Plan>),
    Cpu(cpu::Plan),
}

impl Plan {
    pub async fn new(context: &Context, program: &Program) -> Result<Self> {
        let executor = match program {
            Program::Gpu(program) => {
                let gpu = context.gpu().expect("a program is for its context's target");
                Executor::Gpu(Box::new(gpu::Plan::new(gpu, program).await?))
            }
            Program::Cpu(cpu, program) => Executor::Cpu(cpu::Plan::new(*cpu, program)?),
        };
        Ok(Self { executor, cost: program.cost() })
    }

    pub fn cost(&self) -> Cost {
        self.cost
    }

    pub fn on_gpu(&self) -> Option<&gpu::Plan> {
        match &self.executor {
            Executor::Gpu(plan) => Some(plan),
            Executor::Cpu(_) => None,
        }
    }

    pub fn on_cpu(&self) -> Option<&cpu::Plan> {
        match &self.executor {
            Executor::Gpu(_) => None,
            Executor::Cpu(plan) => Some(plan),
        }
    }

    /// Sets inputs for the next run.
    pub async fn write(&self, arrays: &[(Storage, &[f32])]) -> Result<()> {
        for &(storage, values) in arrays {
            assert_eq!(storage.len, values.len() as u64);
            self.write_runs(storage, 0, &[values]).await?;
        }
        Ok(())
    }

    /// Sets an input's values from the `first`th on, to these runs of one length.
    pub async fn write_runs(&self, storage: Storage, first: u64, runs: &[&[f32]]) -> Result<()> {
        match &self.executor {
            Executor::Gpu(plan) => plan.write_runs(storage, first, runs).await?,
            Executor::Cpu(plan) => plan.write_runs(storage, first as usize, runs),
        }
        Ok(())
    }

    /// Does the work in short pieces, and reports between them. A GPU may still be busy with the
    /// last when this returns; reading waits for it.
    pub async fn run(&self, progress: &mut impl Progress) -> Result<()> {
        match &self.executor {
            Executor::Gpu(plan) => plan.run(progress).await,
            Executor::Cpu(plan) => plan.run(progress).await,
        }
    }

    /// Starts to read outputs or states. There can be one such reading at a time.
    pub async fn start_reading<'a>(&'a self, arrays: &'a [Storage]) -> Result<Reading<'a>> {
        Ok(match &self.executor {
            Executor::Gpu(plan) => Reading::Gpu(plan.start_reading(arrays).await?, arrays),
            Executor::Cpu(plan) => Reading::Cpu(plan, arrays),
        })
    }

    /// Reads such arrays at once, one after another.
    pub async fn read<T>(&self, arrays: &[Storage], take: impl FnOnce(&[f32]) -> T) -> Result<T> {
        self.start_reading(arrays).await?.finish(|arrays| take(&arrays.concat())).await
    }

    /// Times each kind of kernel.
    pub async fn profile(&self) -> Result<Vec<KernelTime>> {
        match &self.executor {
            Executor::Gpu(plan) => plan.profile().await,
            Executor::Cpu(plan) => Ok(plan.profile()),
        }
    }
}

/// Some arrays on their way to the host.
pub enum Reading<'a> {
    Gpu(gpu::Reading<'a>, &'a [Storage]),
    Cpu(&'a cpu::Plan, &'a [Storage]),
}

impl Reading<'_> {
    /// Whether it is a copy, which can be finished after the next run has begun.
    pub fn can_wait(&self) -> bool {
        matches!(self, Self::Gpu(..))
    }

    pub async fn finish<T>(self, take: impl FnOnce(&[&[f32]]) -> T) -> Result<T> {
        match self {
            Self::Gpu(reading, arrays) => {
                let split = |mut values: &[f32]| {
                    let parts = arrays.iter().map_while(|array| values.split_off(..array.len as usize));
                    take(&Vec::from_iter(parts))
                };
                reading.finish(split).await
            }
            Self::Cpu(plan, arrays) => Ok(plan.read(arrays, take)),
        }
    }
}
