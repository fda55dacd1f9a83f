//! Restoring a picture part by part, the nearest to the view first.

use unsmear::{Context, Digest, Image, Options, Progress, Psf, Restored, Restorer, Result, Size, Statistics};

use crate::{Layer, Settings};

/// A part's side with its overlap. All large pictures share it, and so share their kernels.
const FRAME: u32 = 736;

/// Along one axis: the pixels that a part gives, and where the frame that it is cut from starts.
#[derive(Clone, Copy)]
struct Span {
    start: u32,
    len: u32,
    frame_start: u32,
}

pub struct Preview {
    settings: Settings,
    restorer: Restorer,
    frame: Size,
    /// None if one part is the whole.
    statistics: Option<Statistics>,
    waiting: Vec<[Span; 2]>,
    count: usize,
    /// The result, if one part is the whole.
    pub whole: Option<Restored>,
}

impl Preview {
    pub async fn new(context: &Context, scene: &Image, psf: &Psf, settings: Settings) -> Result<Self> {
        let (size, options) = (scene.size(), settings.options());
        let overlap = Statistics::overlap(psf.side(), &options);
        let side = FRAME.max(4 * overlap);
        let is_whole =
            size.width * size.height <= 2 * side * side || psf.channels() > 1 || scene.encoding.independent;
        let [width, height] = [size.width, size.height].map(|len| if is_whole { len } else { len.min(side) });
        let [columns, rows] =
            [(size.width, width), (size.height, height)].map(|(len, frame)| spans(len, frame, overlap));
        let waiting =
            Vec::from_iter(rows.iter().flat_map(|&row| columns.iter().map(move |&column| [column, row])));
        let statistics = if is_whole { None } else { Some(measure(context, scene, psf, &options).await?) };
        let frame = Size { width, height, ..size };
        let restorer = match settings.layer() {
            Layer::Confidence => Restorer::for_confidence(context, frame, psf, &options).await?,
            _ => Restorer::new(context, frame, psf, &options).await?,
        };
        Ok(Self { settings, restorer, frame, statistics, count: waiting.len(), waiting, whole: None })
    }

    pub fn is_for(&self, settings: Settings) -> bool {
        (self.settings.method, self.settings.strength) == (settings.method, settings.strength)
    }

    pub fn is_begun(&self) -> bool {
        self.waiting.len() < self.count
    }

    /// Restores the waiting part that is nearest to a stored pixel, and returns it with its corner.
    pub async fn next(
        &mut self,
        (scene, psf): (&Image, &Psf),
        near: [u32; 2],
        mut progress: impl Progress,
    ) -> Result<Option<(Restored, [u32; 2])>> {
        let distance = |part: &[Span; 2]| -> u64 {
            part.iter()
                .zip(near)
                .map(|(span, at)| u64::from((span.start + span.len / 2).abs_diff(at)).pow(2))
                .sum()
        };
        let Some(index) = (0..self.waiting.len()).min_by_key(|&index| distance(&self.waiting[index])) else {
            return Ok(None);
        };
        let [column, row] = self.waiting[index];
        let part = match &self.statistics {
            None => self.whole.insert(self.restorer.run_with_progress(scene, psf, progress).await?).clone(),
            Some(statistics) => {
                let _ = progress(1.0 - self.waiting.len() as f32 / self.count as f32);
                let frame =
                    scene.crop(column.frame_start, row.frame_start, self.frame.width, self.frame.height)?;
                let mut restored = self.restorer.run_part(&frame, psf, statistics).await?;
                restored.image = restored.image.crop(
                    column.start - column.frame_start,
                    row.start - row.frame_start,
                    column.len,
                    row.len,
                )?;
                restored
            }
        };
        self.waiting.swap_remove(index);
        Ok(Some((part, [column.start, row.start])))
    }
}

async fn measure(context: &Context, scene: &Image, psf: &Psf, options: &Options) -> Result<Statistics> {
    Statistics::new(context, &Digest::of_part(scene, (0, 0), scene.size(), psf, options)?, psf, options).await
}

fn spans(len: u32, frame: u32, overlap: u32) -> Vec<Span> {
    let (mut spans, mut start) = (Vec::new(), 0);
    while start < len {
        let frame_start = start.saturating_sub(overlap).min(len - frame);
        let end = if frame_start + frame == len { len } else { frame_start + frame - overlap };
        spans.push(Span { start, len: end - start, frame_start });
        start = end;
    }
    spans
}
