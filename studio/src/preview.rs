//! Restoring a picture region by region, the nearest to the view first.

use unsmear::{Context, Pipeline, Problem, Progress, Region, Restored, Result, Statistics};

use crate::Settings;

pub struct Preview {
    settings: Settings,
    pipeline: Pipeline,
    statistics: Statistics,
    waiting: Vec<Region>,
    count: usize,
    /// The result, if one region is the whole.
    pub whole: Option<Restored>,
}

impl Preview {
    /// `reference` is the picture itself, or the frame that its series goes by.
    pub async fn new(context: &Context, reference: Problem<'_>, settings: Settings) -> Result<Self> {
        let mut pipeline = Pipeline::new(context, &settings.options())?;
        let statistics = pipeline.analyse(reference).await?;
        let waiting = pipeline.regions(reference);
        Ok(Self { settings, pipeline, statistics, count: waiting.len(), waiting, whole: None })
    }

    /// A run that gave the confidence gave the result too.
    pub fn is_for(&self, settings: Settings) -> bool {
        Settings { confidence: settings.confidence || self.settings.confidence, ..settings } == self.settings
    }

    pub fn is_begun(&self) -> bool {
        self.waiting.len() < self.count
    }

    /// Restores the waiting region that is nearest to a stored pixel, and returns it with its corner.
    pub async fn next(
        &mut self,
        problem: Problem<'_>,
        [x, y]: [u32; 2],
        mut progress: impl Progress,
    ) -> Result<Option<(Restored, [u32; 2])>> {
        let distance = |region: &Region| {
            let offsets =
                [(region.left + region.width / 2).abs_diff(x), (region.top + region.height / 2).abs_diff(y)];
            offsets.map(|offset| u64::from(offset).pow(2)).iter().sum::<u64>()
        };
        let Some((index, &region)) =
            self.waiting.iter().enumerate().min_by_key(|(_, region)| distance(region))
        else {
            return Ok(None);
        };
        let done = (self.count - self.waiting.len()) as f32;
        let progress = |share| progress((done + share) / self.count as f32);
        let part = self.pipeline.restore_region(problem, &self.statistics, region, progress).await?;
        self.whole = (self.count == 1).then(|| part.clone());
        self.waiting.swap_remove(index);
        Ok(Some((part, [region.left, region.top])))
    }
}
