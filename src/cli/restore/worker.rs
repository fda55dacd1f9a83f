//! Restoring the pages of one file after another.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::time::Instant;

use pollster::block_on;
use unsmear::io::{Document, Format, Picture, history};
use unsmear::{
    Context, Digest, Error, Estimate, Image, Method, Options, Psf, Report, Restored, Restorer, Result, Size,
    Statistics,
};

use super::masks::Masks;
use super::record::{Record, logged_name, remarks};
use super::{Args, Finished, Input};
use crate::cli::arguments::PsfSource;
use crate::cli::batch::Job;
use crate::cli::{note, progress_bar};

pub struct Worker<'a> {
    args: &'a Args,
    context: Context,
    options: Options,
    psf: PsfSource,
    masks: Masks,
    pub prepared: Option<Restorer>,
    /// What the frames of each channel of a series share.
    series: HashMap<u32, Rc<Treatment>>,
}

/// What a page is restored with.
struct Treatment {
    /// With none, it is left as it is.
    psf: Option<Psf>,
    estimate: Option<Estimate>,
    /// Where the PSF came from, and then each repair.
    account: Vec<String>,
    /// If they are not simply those of what is restored.
    statistics: Option<Statistics>,
}

impl<'a> Worker<'a> {
    pub fn new(args: &'a Args, context: Context, options: Options, psf: PsfSource, masks: Masks) -> Self {
        Self { args, context, options, psf, masks, prepared: None, series: HashMap::new() }
    }

    pub fn restore(&mut self, job: &Job, input: Input) -> Result<Finished> {
        self.restore_pages(job, input).map_err(|error| match error {
            Error::Input(message) => Error::Input(format!("cannot restore {:?}: {message}", job.input)),
            other => other,
        })
    }

    fn restore_pages(&mut self, job: &Job, Input { mut document, original }: Input) -> Result<Finished> {
        const STEPS: f32 = 1000.0;
        Format::of(&job.output)?.ensure_holds(&document)?;
        self.warn(job, &document);
        if !self.args.series {
            self.series.clear();
        }
        let name = format!("{:?}", job.input.file_name().unwrap_or_default());
        let bar = progress_bar(name, document.pages.len() as u64 * STEPS as u64);
        bar.tick();

        let mut comparison = None;
        let mut records = Vec::new();
        for index in 0..document.pages.len() {
            let start = Instant::now();
            let treatment =
                self.treatment(&document, index, |text| bar.suspend(|| note(&job.input, text)))?;
            let page = &mut document.pages[index];
            let progress = |share| bar.set_position(((index as f32 + share) * STEPS) as u64);
            let (before, report) = self.restore_page(page, &treatment, progress)?;
            for text in report.iter().flat_map(|report| remarks(report, self.options.method)) {
                bar.suspend(|| note(&job.input, text));
            }
            if index == 0 && self.args.compare.is_some() {
                comparison = Some(page.with_colours_of(side_by_side(&before, &page.image)?));
            }
            records.push(Record {
                input: job.input.to_string_lossy().into_owned(),
                output: job.output.to_string_lossy().into_owned(),
                page: index,
                size: page.image.size(),
                psf: treatment.account.clone(),
                estimate: treatment.estimate.clone(),
                report,
                file_notes: Vec::new(),
                adapter: self.context.name(),
                seconds: start.elapsed().as_secs_f32(),
            });
        }
        let original = original.filter(|_| records.iter().all(|record| record.report.is_none()));
        Ok(Finished { document, original, comparison, records })
    }

    fn warn(&self, job: &Job, document: &Document) {
        let pages = document.pages.len();
        let planes = document.pages[0].image.size().channels;
        if pages > 1 || planes > 4 {
            let layers = if pages > 1 { format!("{pages} pages") } else { format!("{planes} planes") };
            let limit = "blur between the slices of a z-stack stays";
            note(&job.input, format_args!("its {layers} are restored one by one, in 2-D; {limit}"));
        }
        if self.options.method == Method::Nbdn && planes != 3 {
            let limit =
                "nbdn learned only from colour photos, and amplifies a grey image's noise; unified does not";
            note(&job.input, limit);
        }
    }

    /// The frames of a series go by the one with the most contrast, so that none flickers.
    fn treatment(
        &mut self,
        document: &Document,
        index: usize,
        tell: impl Fn(String),
    ) -> Result<Rc<Treatment>> {
        let series_of = |page: &Picture| page.series().or(self.args.series.then_some(0));
        let page = &document.pages[index];
        let series = series_of(page);
        if let Some(shared) = series.and_then(|channel| self.series.get(&channel)) {
            return Ok(shared.clone());
        }
        let frames = document.pages.iter().filter(|other| series.is_some() && series_of(other) == series);
        let contrasts = frames.map(|frame| (variance(&frame.image), frame));
        let page = contrasts.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(page, |(_, frame)| frame);
        let scene = self.masks.scene_of(page)?;

        let (psf, estimate, account) = match &self.psf {
            PsfSource::Given(given) => {
                let (psf, repairs) = given.for_page(page)?;
                let name = logged_name(self.args.psf.path());
                (Some(psf), None, [vec![name], repairs].concat())
            }
            PsfSource::Found(finder) => {
                let found = block_on(unsmear::estimate(&self.context, &scene, *finder))?;
                let outcome = if found.psf.is_some() {
                    ""
                } else {
                    ", so it is left as it is; --psf gives or forces one"
                };
                tell(format!("{found}{outcome}"));
                let account = vec![found.to_string()];
                (found.psf.clone(), Some(found), account)
            }
        };
        let is_shared = (series.is_some() || self.args.crop.is_some()) && !scene.encoding.independent;
        let measure = |psf: &Psf| {
            let digest = Digest::of_part(&scene, (0, 0), scene.size(), psf, &self.options)?;
            block_on(Statistics::new(&self.context, &digest, psf, &self.options))
        };
        let statistics =
            psf.as_ref().filter(|psf| is_shared && psf.channels() == 1).map(measure).transpose()?;
        let treatment = Rc::new(Treatment { psf, estimate, account, statistics });
        self.series.extend(series.map(|channel| (channel, treatment.clone())));
        Ok(treatment)
    }

    /// Replaces the page's image, and returns the one that it had.
    fn restore_page(
        &mut self,
        page: &mut Picture,
        treatment: &Treatment,
        progress: impl Fn(f32),
    ) -> Result<(Image, Option<Report>)> {
        let Size { width, height, .. } = page.image.size();
        let region @ [x, y, width, height] = self.args.crop.unwrap_or([0, 0, width, height]);
        let mut restored = None;
        if let Some(psf) = &treatment.psf {
            let scene = self.masks.scene_of(page)?;
            let mut part = self.solve_region(&scene, region, psf, treatment.statistics.as_ref(), progress)?;
            self.masks.apply(&mut part.image, page, [x, y])?;
            restored = Some(part);
        }
        if self.args.crop.is_some() {
            page.crop(x, y, width, height)?;
        }
        let Some(Restored { image, report, .. }) = restored else { return Ok((page.image.clone(), None)) };
        let log = history(format_args!("{report}; PSF: {}{}", treatment.account.join("; "), self.masks));
        Ok((page.replace_scene(image, &log)?, Some(report)))
    }

    /// A region is restored with as much round it as a tile has, so that it is as in the whole.
    fn solve_region(
        &mut self,
        scene: &Image,
        [x, y, width, height]: [u32; 4],
        psf: &Psf,
        statistics: Option<&Statistics>,
        progress: impl Fn(f32),
    ) -> Result<Restored> {
        if self.args.crop.is_none() {
            return self.solve(scene, psf, statistics, progress);
        }
        scene.crop(x, y, width, height)?;
        let reach = Statistics::overlap(psf.side(), &self.options);
        let grid = Statistics::ALIGNMENT;
        let [left, top] = [x, y].map(|start| start.saturating_sub(reach) / grid * grid);
        let right = (x + width + reach).min(scene.size().width);
        let bottom = (y + height + reach).min(scene.size().height);
        let mut restored =
            self.solve(&scene.crop(left, top, right - left, bottom - top)?, psf, statistics, progress)?;
        restored.image = restored.image.crop(x - left, y - top, width, height)?;
        Ok(restored)
    }

    fn solve(
        &mut self,
        image: &Image,
        psf: &Psf,
        statistics: Option<&Statistics>,
        progress: impl Fn(f32),
    ) -> Result<Restored> {
        let kept = self.prepared.take().filter(|restorer| restorer.is_for(image.size(), psf));
        let prepare = || block_on(Restorer::new(&self.context, image.size(), psf, &self.options));
        let restorer = self.prepared.insert(kept.map_or_else(prepare, Ok)?);
        match statistics {
            Some(whole) => block_on(restorer.run_part(image, psf, whole)).inspect(|_| progress(1.0)),
            None => block_on(restorer.run_with_progress(image, psf, |share| {
                progress(share);
                ControlFlow::Continue(())
            })),
        }
    }
}

fn variance(image: &Image) -> f64 {
    let finite = image.samples().iter().filter(|sample| sample.is_finite()).map(|&sample| f64::from(sample));
    let [count, sum, squares] =
        finite.fold([0.0; 3], |[count, sum, squares], v| [count + 1.0, sum + v, squares + v * v]);
    (squares - sum * sum / count.max(1.0)) / count.max(1.0)
}

fn side_by_side(left: &Image, right: &Image) -> Result<Image> {
    let size = Size { width: 2 * left.size().width, ..left.size() };
    let rows = Vec::from_iter(left.rows().zip(right.rows()).flat_map(|(left, right)| [left, right]));
    Ok(Image::new(size, rows.concat())?.with_encoding(left.encoding))
}
