//! How far a search has come. It cannot know its work beforehand, since each stage decides what
//! follows, so each stage is given its usual share of the time.

use std::ops::ControlFlow;
use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use crate::engine::Plan;
use crate::{Error, Progress, Result};

/// The stages that run on the device, in their order. A search may leave out any.
#[derive(Clone, Copy)]
pub enum Stage {
    Network,
    Edges,
    Review,
    Ranking,
    Refinement,
    /// The rest are for a blur that varies.
    Survey,
    Turning,
    Comparison,
    Verdict,
}

impl Stage {
    /// The share that is done at its end, and about how many runs on the device it takes.
    fn plan(self) -> (f32, u32) {
        match self {
            Self::Network => (0.17, 3),
            Self::Edges => (0.34, 15),
            Self::Review => (0.5, 8),
            Self::Ranking => (0.54, 10),
            Self::Refinement => (0.82, 3),
            Self::Survey => (0.88, 12),
            Self::Turning => (0.96, 12),
            Self::Comparison => (0.97, 24),
            Self::Verdict => (1.0, 12),
        }
    }
}

#[derive(Default)]
pub struct Gauge(Mutex<Reading>);

#[derive(Clone, Copy, Default)]
struct Reading {
    share: f32,
    stage_end: f32,
    runs_left: u32,
}

impl Gauge {
    fn reading(&self) -> MutexGuard<'_, Reading> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn begin(&self, stage: Stage) {
        let mut reading = self.reading();
        let (end, runs) = stage.plan();
        // A search that begins anew must make do with the share that is left.
        reading.stage_end = reading.stage_end.max(end);
        reading.runs_left = runs;
    }

    /// Runs a plan as the stage's next. No run counts for more than half of what is left of the
    /// stage, so the share keeps rising if there are more runs than usual.
    pub async fn run(&self, plan: &Plan) -> Result<()> {
        let Reading { share: start, stage_end, runs_left } = *self.reading();
        let span = (stage_end - start) / runs_left.max(2) as f32;
        let mut advance = |share: f32| {
            self.reading().share = start + span * share.min(1.0);
            ControlFlow::Continue(())
        };
        plan.run(&mut advance).await?;
        *self.reading() = Reading { share: start + span, stage_end, runs_left: runs_left.saturating_sub(1) };
        Ok(())
    }

    /// Drives a search that moves this gauge, and tells `progress` whenever it yields.
    pub async fn watch<T>(
        &self,
        search: impl Future<Output = Result<T>>,
        mut progress: impl Progress,
    ) -> Result<T> {
        let mut search = pin!(search);
        let found = std::future::poll_fn(|task| {
            let share = self.reading().share;
            match progress(share) {
                ControlFlow::Continue(()) => search.as_mut().poll(task),
                ControlFlow::Break(()) => Poll::Ready(Err(Error::Cancelled)),
            }
        })
        .await?;
        // It is too late to cancel.
        let _ = progress(1.0);
        Ok(found)
    }
}
