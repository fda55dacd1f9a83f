//! Restoring the volumes of a z-stack's file.

use std::ops::ControlFlow;
use std::time::Instant;

use unsmear::io::{Format, Picture, Series, Stack, history};
use unsmear::statistics::quantile;
use unsmear::{Error, Image, Optics, Psf, Result, Statistics, Volume, VolumeProblem};

use super::record::{Place, Record, remarks};
use super::worker::{STEPS, Worker, side_by_side};
use super::{Finished, Output};
use crate::cli::batch::Job;
use crate::cli::{note, progress_bar};

/// What the time points of one channel are restored with.
pub struct Treatment {
    psf: Psf,
    statistics: Statistics,
    optics: Optics,
    /// Where the PSF came from, and then each repair.
    account: Vec<String>,
}

impl Worker<'_> {
    pub(super) fn restore_stack(&mut self, job: &Job, mut stack: Stack) -> Result<Finished> {
        stack.ensure_fits(Format::of(&job.output)?)?;
        let all = stack.series().to_vec();
        let bar = progress_bar(
            format!("{:?}", job.input.file_name().unwrap_or_default()),
            all.len() as u64 * STEPS as u64,
        );
        bar.tick();
        let tell = |text: String| bar.suspend(|| note(&job.input, text));
        if self.options.confidence {
            tell("only the 2-D networks have a map of confidence".into());
        }
        if !self.args.series {
            self.channels.clear();
        }
        let [mask, ignore] = self.masks.for_page(&stack.blank_page()?)?;
        // All are looked at before any is changed, which also finds a fault before the long work.
        for series in &all {
            if !self.channels.contains_key(&series.channel) {
                let treatment =
                    self.treatment_of(&stack, stack.reference(series.channel)?, ignore.as_ref())?;
                tell(format!(
                    "channel {} is restored in 3-D; PSF: {}",
                    series.channel,
                    treatment.account.join("; ")
                ));
                self.channels.insert(series.channel, treatment);
            }
        }

        let mut cropped = self.args.crop.map(|region| stack.cropped(region)).transpose()?;
        let mut comparison = None;
        let mut records = Vec::new();
        for (index, series) in all.iter().enumerate() {
            let start = Instant::now();
            let Treatment { psf, statistics, optics, account } = &self.channels[&series.channel];
            let volume = stack.volume(series)?;
            let mut problem = VolumeProblem::new(&volume, psf);
            problem.mask = mask.as_ref();
            problem.ignore = ignore.as_ref();
            problem.region = self.args.crop.unwrap_or(problem.region);
            let restored = self.pipeline.restore_volume(problem, statistics, |share| {
                bar.set_position(((index as f32 + share) * STEPS) as u64);
                ControlFlow::Continue(())
            })?;
            remarks(&restored.report, restored.report.method).into_iter().for_each(tell);

            let output = cropped.as_mut().unwrap_or(&mut stack);
            if index == 0 && self.args.compare.is_some() {
                comparison = Some(compared(output, [&output.volume(series)?, &restored.volume], optics)?);
            }
            let log = format_args!("{}; PSF: {}{}", restored.report, account.join("; "), self.masks);
            output.replace(series, &restored.volume, &history(log))?;
            let extent = restored.volume.extent();
            records.push(Record {
                volume: Some(Place { slices: extent.depth, channel: series.channel, time: series.time }),
                psf: account.clone(),
                report: Some(restored.report),
                ..Record::new(job, index, extent.slice(), &self.context, start)
            });
        }
        Ok(Finished {
            output: Output::Stack(cropped.unwrap_or(stack)),
            comparison,
            confidence: None,
            records,
        })
    }

    fn treatment_of(&mut self, stack: &Stack, series: &Series, ignore: Option<&Image>) -> Result<Treatment> {
        let volume = stack.volume(series)?;
        let optics = self.args.optics.given().or(stack.optics(series));
        let (psf, account) =
            self.psf.for_volume(stack, series, optics, volume.extent()).map_err(|error| match error {
                Error::Input(cause) if stack.series().iter().any(|other| other.channel > 0) => {
                    Error::Input(format!("in channel {}, {cause}", series.channel))
                }
                other => other,
            })?;
        let mut problem = VolumeProblem::new(&volume, &psf);
        problem.ignore = ignore;
        let statistics = self.pipeline.analyse_volume(problem)?;
        Ok(Treatment { psf, statistics, optics, account })
    }
}

/// Their projections along z and y. Restoring gathers light into far brighter points, so each has its own scale.
fn compared(stack: &Stack, volumes: [&Volume; 2], optics: &Optics) -> Result<Picture> {
    const USUAL_STRETCH: f64 = 2.0;
    let stretch = optics.voxel().map_or(USUAL_STRETCH, |[spacing, _, width]| spacing / width);
    let [before, after] = volumes.map(|volume| {
        let image = volume.projections(stretch.round().clamp(1.0, 16.0) as u32)?;
        let [black, white] = [0.001, 0.999].map(|share| quantile(image.some_samples(), share));
        let level = |sample: &f32| {
            (255.0 * (sample - black) / (white - black).max(f32::MIN_POSITIVE)).clamp(0.0, 255.0)
        };
        Image::new(image.size(), image.samples().iter().map(level).collect())
    });
    Ok(stack.picture_of(side_by_side(&before?, &after?)?))
}
