//! Running a plan as a job of short submissions. Between two of them the job yields, reports
//! progress and can be cancelled, and no driver's watchdog sees a long one.

use super::plan::Step;
use super::wait::Finished;
use super::{Plan, Reading};
use crate::program::{Precision, Progress, Repeat, effort};
use crate::{Error, Result};

/// The work of one submission: a few tenths of a second on a slow GPU, and on a CPU.
const GPU_WORK: u64 = 50_000_000_000;
const CPU_WORK: u64 = 2_000_000_000;
/// Submitting early lets the device start while the host is still encoding.
const MAX_STEPS: usize = 48;

impl Plan {
    /// Submits every dispatch. The last may still be running when this returns; reading waits.
    pub async fn run(&self, progress: &mut impl Progress) -> Result<()> {
        let cpu = self.gpu.target(Precision::F32).cpu;
        let mut job = Job {
            plan: self,
            progress,
            budget: if cpu { CPU_WORK } else { GPU_WORK },
            total: effort(&self.steps, &self.repeats),
            submitted: 0,
            in_flight: None,
        };
        let mut next = 0;
        for repeat in &self.repeats {
            job.submit(&Vec::from_iter(&self.steps[next..repeat.dispatches.start])).await?;
            job.repeat(repeat).await?;
            next = repeat.dispatches.end;
        }
        job.submit(&Vec::from_iter(&self.steps[next..])).await
    }

    fn encode(&self, steps: &[&Step]) -> wgpu::CommandBuffer {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        steps.iter().for_each(|step| step.encode(&mut pass));
        drop(pass);
        self.tally.raise(&mut encoder);
        encoder.finish()
    }
}

fn work(steps: &[&Step]) -> u64 {
    steps.iter().map(|step| step.effort()).sum()
}

struct Job<'a, P> {
    plan: &'a Plan,
    progress: &'a mut P,
    budget: u64,
    total: u64,
    submitted: u64,
    in_flight: Option<Finished>,
}

impl<P: Progress> Job<'_, P> {
    /// Quick rounds go several at a time. Their flag is read while the next ones run, since waiting
    /// for it at once would leave the device idle.
    async fn repeat(&mut self, repeat: &Repeat) -> Result<()> {
        let plan = self.plan;
        let body = Vec::from_iter(&plan.steps[repeat.dispatches.clone()]);
        let after = self.submitted + u64::from(repeat.rounds) * work(&body);
        let together = (MAX_STEPS / body.len()).min((self.budget / work(&body)) as usize).max(1);
        let flags = [(plan.locate(repeat.done), repeat.done.bytes())];
        let mut left = repeat.rounds as usize;
        let mut reading: Option<Reading<'_>> = None;
        while left > 0 {
            let rounds = together.min(left);
            self.submit(&body.repeat(rounds)).await?;
            left -= rounds;
            if let Some(reading) = reading.take()
                && reading.finish(|flags| flags.iter().all(|&flag| flag > 0.0)).await?
            {
                break;
            }
            if left > together {
                reading = Some(plan.start_copy(&plan.flag_readback, &flags).await?);
            }
        }
        self.submitted = after;
        Ok(())
    }

    async fn submit(&mut self, mut steps: &[&Step]) -> Result<()> {
        while !steps.is_empty() {
            if (self.progress)(self.submitted as f32 / self.total as f32).is_break() {
                return Err(Error::Cancelled);
            }
            let most = steps.len().min(MAX_STEPS);
            let count = (1..most).find(|&count| work(&steps[..=count]) > self.budget).unwrap_or(most);
            let (batch, rest) = steps.split_at(count);
            let finished = self.plan.gpu.submit(|| self.plan.encode(batch), || {}).await?;
            // One submission stays queued, so that the device never waits for the host.
            if let Some(earlier) = self.in_flight.replace(finished) {
                earlier.wait().await?;
            }
            self.submitted += work(batch);
            steps = rest;
        }
        Ok(())
    }
}
