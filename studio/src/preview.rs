//! Restoring a picture region by region, the nearest to the view first. The regions are restored in
//! full and kept, so that a new amount or mask takes only a blend.

use unsmear::{Context, Image, Pipeline, Problem, Progress, Region, Restored, Result, Statistics};

use crate::Settings;

pub struct Preview {
    settings: Settings,
    pipeline: Pipeline,
    statistics: Statistics,
    waiting: Vec<Region>,
    parts: Vec<Part>,
}

pub struct Part {
    pub region: Region,
    pub restored: Restored,
    /// The amount that the screen shows of it, under the present mask.
    shown: Option<f32>,
}

impl Preview {
    /// `reference` is the picture itself, or the frame that its series goes by.
    pub async fn new(context: &Context, reference: Problem<'_>, settings: Settings) -> Result<Self> {
        let mut pipeline = Pipeline::new(context, &Settings { amount: 1.0, ..settings }.options())?;
        let statistics = pipeline.analyse(reference).await?;
        let waiting = pipeline.regions(reference);
        Ok(Self { settings, pipeline, statistics, waiting, parts: Vec::new() })
    }

    /// It serves any amount, and a run that gave the confidence gave the result too.
    pub fn is_for(&self, settings: Settings) -> bool {
        let confidence = settings.confidence || self.settings.confidence;
        Settings { confidence, amount: self.settings.amount, ..settings } == self.settings
    }

    pub fn is_begun(&self) -> bool {
        !self.parts.is_empty()
    }

    pub fn is_finished(&self) -> bool {
        self.waiting.is_empty()
    }

    /// The finished part, if one region is the whole.
    pub fn whole(&self) -> Option<&Part> {
        self.parts.first().filter(|_| self.parts.len() == 1 && self.is_finished())
    }

    /// Every part must be shown again.
    pub fn forget_shown(&mut self) {
        self.parts.iter_mut().for_each(|part| part.shown = None);
    }

    /// The nearest part to a stored pixel that is not on screen at this amount. It then counts as shown.
    pub fn next_to_show(&mut self, amount: f32, centre: [u32; 2]) -> Option<&Part> {
        let stale = self.parts.iter_mut().filter(|part| part.shown != Some(amount));
        let part = stale.min_by_key(|part| distance(part.region, centre))?;
        part.shown = Some(amount);
        Some(part)
    }

    /// Restores the waiting region that is nearest to a stored pixel, if any is waiting.
    pub async fn advance(
        &mut self,
        problem: Problem<'_>,
        centre: [u32; 2],
        mut progress: impl Progress,
    ) -> Result<Option<&Part>> {
        let Some(&region) = self.waiting.iter().min_by_key(|&&region| distance(region, centre)) else {
            return Ok(None);
        };
        let done = self.parts.len() as f32;
        let count = done + self.waiting.len() as f32;
        let progress = |share| progress((done + share) / count);
        let restored = self.pipeline.restore_region(problem, &self.statistics, region, progress).await?;
        self.waiting.retain(|&other| other != region);
        self.parts.push(Part { region, restored, shown: None });
        Ok(self.parts.last())
    }
}

impl Part {
    /// What the pipeline gives for this amount and mask, to rounding.
    pub fn blended(&self, scene: &Image, amount: f32, mask: Option<&Image>) -> Result<Image> {
        let Region { left, top, width, height } = self.region;
        let mask = mask.map(|mask| mask.crop(left, top, width, height)).transpose()?;
        Ok(blended(scene.crop(left, top, width, height)?, &self.restored.image, amount, mask.as_ref()))
    }
}

/// So much of a restoration on top of its scene.
pub fn blended(mut blend: Image, restored: &Image, amount: f32, mask: Option<&Image>) -> Image {
    let channels = blend.size().channels as usize;
    let pixels = blend.samples_mut().chunks_mut(channels).zip(restored.samples().chunks(channels));
    for (index, (pixel, restored)) in pixels.enumerate() {
        let share = amount * mask.map_or(1.0, |mask| mask.samples()[index]);
        for (sample, restored) in pixel.iter_mut().zip(restored).filter(|(sample, _)| sample.is_finite()) {
            *sample = share * restored + (1.0 - share) * *sample;
        }
    }
    blend
}

/// It is squared, and from the region's middle.
fn distance(region: Region, [x, y]: [u32; 2]) -> u64 {
    let offsets =
        [(region.left + region.width / 2).abs_diff(x), (region.top + region.height / 2).abs_diff(y)];
    offsets.map(|offset| u64::from(offset).pow(2)).iter().sum()
}
