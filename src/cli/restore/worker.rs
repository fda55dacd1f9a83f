//! Restoring the pages of one file after another.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::time::Instant;

use indicatif::ProgressBar;
use unsmear::blocking::{self, Pipeline};
use unsmear::io::{Depth, Document, Format, Picture, history};
use unsmear::{
    Context, Error, Estimate, Image, Method, Options, Problem, Psf, Region, Restored, Result, Size,
    Statistics,
};

use super::blur::PsfSource;
use super::masks::Masks;
use super::record::{Record, logged_name, next_step, remarks};
use super::{Args, Finished, Input, Output, stacks};
use crate::cli::batch::Job;
use crate::cli::{note, progress_bar};

/// A progress bar's steps for each page or volume.
pub const STEPS: f32 = 1000.0;

pub struct Worker<'a> {
    pub(super) args: &'a Args,
    pub(super) context: Context,
    pub(super) options: Options,
    pub(super) psf: PsfSource,
    pub(super) masks: Masks,
    pub(super) pipeline: Pipeline,
    /// With `--series`, what the frames of each channel share from file to file.
    series: HashMap<u32, Rc<Treatment>>,
    /// The same for z-stacks.
    pub(super) channels: HashMap<u32, stacks::Treatment>,
}

/// What a page is restored with.
struct Treatment {
    /// With none, it is left as it is.
    settings: Option<(Psf, Statistics)>,
    estimate: Option<Estimate>,
    /// Where the PSF came from, and then each repair.
    account: Vec<String>,
}

impl<'a> Worker<'a> {
    pub fn new(
        args: &'a Args,
        context: Context,
        options: Options,
        psf: PsfSource,
        masks: Masks,
    ) -> Result<Self> {
        let pipeline = Pipeline::new(&context, &options)?;
        Ok(Self {
            args,
            context,
            options,
            psf,
            masks,
            pipeline,
            series: HashMap::new(),
            channels: HashMap::new(),
        })
    }

    /// Lets go of all that it has on its device, and goes on with this one.
    pub fn move_to(&mut self, context: Context) -> Result<()> {
        self.pipeline = Pipeline::new(&context, &self.options)?;
        self.context = context;
        Ok(())
    }

    pub fn restore(&mut self, job: &Job, input: Input) -> Result<Finished> {
        let finished = match input {
            Input::Pages { document, original } => self.restore_pages(job, document, original),
            Input::Stack(stack) => self.restore_stack(job, stack),
        };
        finished.map_err(|error| match error {
            Error::Input(message) => Error::Input(format!("cannot restore {:?}: {message}", job.input)),
            other => other,
        })
    }

    fn restore_pages(
        &mut self,
        job: &Job,
        mut document: Document,
        original: Option<Vec<u8>>,
    ) -> Result<Finished> {
        Format::of(&job.output)?.ensure_holds(&document)?;
        self.warn(job, &document);
        let name = format!("{:?}", job.input.file_name().unwrap_or_default());
        let bar = progress_bar(name.clone(), document.pages.len() as u64 * STEPS as u64);
        bar.tick();
        let tell = |text: String| bar.suspend(|| note(&job.input, text));

        let mut treatments = HashMap::new();
        let (mut comparison, mut confidence) = (None, None);
        let mut records = Vec::new();
        for (index, reference) in document.references(self.args.series).into_iter().enumerate() {
            let start = Instant::now();
            let pages = &mut document.pages;
            // A reference is looked at before any frame of its series is changed.
            let treatment = match treatments.entry(reference) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(self.treatment(&pages[reference], &bar, tell)?),
            };
            bar.set_message(name.clone());
            let page = &mut pages[index];
            let progress = |share| bar.set_position(((index as f32 + share) * STEPS) as u64);
            let restored = self.restore_page(page, treatment, progress)?;
            if let Some(Region { left, top, width, height }) = self.args.crop {
                page.crop(left, top, width, height)?;
            }

            let mut before = None;
            let mut report = None;
            if let Some(restored) = restored {
                remarks(&restored.report, self.options.method).into_iter().for_each(tell);
                let log = history(format_args!(
                    "{}; PSF: {}{}",
                    restored.report,
                    treatment.account.join("; "),
                    self.masks
                ));
                before = Some(page.replace_scene(restored.image, &log)?);
                report = Some(restored.report);
                if index == 0 {
                    confidence = restored.confidence.map(|map| page.of_own_psf(map, Depth::F32));
                }
            } else if self.options.confidence {
                tell("nothing was restored, so there is no map of confidence".into());
            }
            if index == 0 && self.args.compare.is_some() {
                let both = side_by_side(before.as_ref().unwrap_or(&page.image), &page.image)?;
                comparison = Some(page.with_colours_of(both));
            }
            records.push(Record {
                psf: treatment.account.clone(),
                estimate: treatment.estimate.clone(),
                report,
                ..Record::new(job, index, page.image.size(), &self.context, start)
            });
        }
        let unchanged = original.filter(|_| records.iter().all(|record| record.report.is_none()));
        let output = unchanged.map_or(Output::Pages(document), Output::Original);
        Ok(Finished { output, comparison, confidence, records })
    }

    fn warn(&self, job: &Job, document: &Document) {
        let pages = document.pages.len();
        let planes = document.pages[0].image.size().channels;
        if pages > 1 || planes > 4 {
            let layers = if pages > 1 { format!("{pages} pages") } else { format!("{planes} planes") };
            let limit =
                "for a z-stack, give a 3-D --psf, or --psf widefield:NA,NANOMETRES or confocal:NA,NANOMETRES";
            note(&job.input, format_args!("its {layers} are restored one by one, in 2-D; {limit}"));
        }
        if self.options.method == Method::Nbdn && planes != 3 {
            let limit =
                "nbdn learned only from colour photos, and amplifies a grey image's noise; unified does not";
            note(&job.input, limit);
        }
    }

    /// The treatment of this page, and of those that go by it.
    fn treatment(
        &mut self,
        page: &Picture,
        bar: &ProgressBar,
        tell: impl Fn(String),
    ) -> Result<Rc<Treatment>> {
        let channel = page.series().unwrap_or(0);
        if let Some(shared) = self.series.get(&channel) {
            return Ok(shared.clone());
        }
        let [_, ignore] = self.masks.for_page(page)?;
        let scene = page.scene();
        let scene = scene.ignoring(ignore.as_ref())?;
        let (psf, estimate, account) = match &self.psf {
            PsfSource::Given(given) => {
                let (psf, repairs) = given.for_page(page)?;
                let name = logged_name(self.args.psf.path());
                (Some(psf), None, [vec![name], repairs].concat())
            }
            PsfSource::Found(finder) => {
                let found = blocking::estimate_with_progress(&self.context, &scene, *finder, |share| {
                    bar.set_message(format!("finding the blur: {:.0}%", 100.0 * share));
                    ControlFlow::Continue(())
                })?;
                tell(format!("{found}{}", next_step(&found)));
                let account = vec![found.to_string()];
                (found.psf.clone(), Some(found), account)
            }
            PsfSource::Optics(_) | PsfSource::Beads { .. } => {
                unreachable!("with these every input is a stack")
            }
        };
        let statistics =
            psf.as_ref().map(|psf| self.pipeline.analyse(Problem::new(&scene, psf))).transpose()?;
        let treatment = Rc::new(Treatment { settings: psf.zip(statistics), estimate, account });
        // A blank frame says nothing of the ones after it.
        if self.args.series && !scene.is_of_one_colour() {
            self.series.insert(channel, treatment.clone());
        }
        Ok(treatment)
    }

    fn restore_page(
        &mut self,
        page: &Picture,
        treatment: &Treatment,
        progress: impl Fn(f32),
    ) -> Result<Option<Restored>> {
        let Some((psf, statistics)) = &treatment.settings else { return Ok(None) };
        let scene = page.scene();
        let [mask, ignore] = self.masks.for_page(page)?;
        let problem = Problem::new(&scene, psf).masked(mask.as_ref()).ignoring(ignore.as_ref());
        let region = self.args.crop.unwrap_or(scene.size().into());
        let restored = self.pipeline.restore_region(problem, statistics, region, |share| {
            progress(share);
            ControlFlow::Continue(())
        })?;
        Ok(Some(restored))
    }
}

pub fn side_by_side(left: &Image, right: &Image) -> Result<Image> {
    let size = Size { width: 2 * left.size().width, ..left.size() };
    let rows = Vec::from_iter(left.rows().zip(right.rows()).flat_map(|(left, right)| [left, right]));
    Ok(Image::new(size, rows.concat())?.with_encoding(left.encoding))
}
