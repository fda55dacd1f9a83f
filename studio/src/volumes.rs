//! Restoring a z-stack in 3-D. That is done once for all its slices, so stepping through them is quick.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use unsmear::io::{Document, Series, Stack};
use unsmear::{Context, Image, Pipeline, Progress, Psf, Report, Result, VolumeProblem};

use crate::Settings;

/// A file's volumes, and where their PSFs come from.
pub struct Volumes {
    stack: Stack,
    /// With none, it is the optics that the file states.
    beads: Option<Stack>,
    restored: Option<(Settings, Vec<(Image, Report)>)>,
}

impl Volumes {
    pub fn new(document: &Document, beads: Option<Stack>) -> Result<Self> {
        Ok(Self { stack: Stack::new(document.clone())?, beads, restored: None })
    }

    /// The slice in focus of the first volume's PSF, and what there is to say of it.
    pub fn glimpse(&self) -> Result<(Psf, Vec<String>)> {
        let (psf, account) = self.psf(&self.stack.series()[0])?;
        let len = (psf.width() * psf.height()) as usize;
        let in_focus = &psf.taps()[psf.depth() as usize / 2 * len..][..len];
        Ok((Psf::from_taps(psf.width(), psf.height(), in_focus)?, account))
    }

    fn psf(&self, series: &Series) -> Result<(Psf, Vec<String>)> {
        let optics = self.stack.optics(series);
        match &self.beads {
            Some(beads) => beads.psf_for(&self.stack, series, optics, false),
            None => Ok((optics.to_psf(self.stack.extent(series))?, vec![optics.to_string()])),
        }
    }

    /// Each page, restored in full, if that has been done with these settings.
    pub fn results(&self, settings: Settings) -> Option<&[(Image, Report)]> {
        let (used, pages) = self.restored.as_ref()?;
        ((used.method, used.strength) == (settings.method, settings.strength)).then_some(pages)
    }

    /// Makes sure that there are such results.
    pub async fn restore(
        &mut self,
        context: &Context,
        document: &Document,
        settings: Settings,
        mut progress: impl Progress,
    ) -> Result<&[(Image, Report)]> {
        if self.results(settings).is_none() {
            self.restored = None;
            let options = Settings { amount: 1.0, confidence: false, ..settings }.options();
            let mut pipeline = Pipeline::new(context, &options)?;
            let mut result = Stack::new(document.clone())?;
            let mut treatments = HashMap::new();
            let mut reports = Vec::new();
            let all = self.stack.series();
            for (index, series) in all.iter().enumerate() {
                let (psf, statistics) = match treatments.entry(series.channel) {
                    Entry::Occupied(entry) => entry.into_mut(),
                    Entry::Vacant(entry) => {
                        let reference = self.stack.volume(self.stack.reference(series.channel)?)?;
                        let (psf, _) = self.psf(series)?;
                        let statistics =
                            pipeline.analyse_volume(VolumeProblem::new(&reference, &psf)).await?;
                        entry.insert((psf, statistics))
                    }
                };
                let volume = self.stack.volume(series)?;
                let progress = |share| progress((index as f32 + share) / all.len() as f32);
                let restored =
                    pipeline.restore_volume(VolumeProblem::new(&volume, psf), statistics, progress).await?;
                result.replace(series, &restored.volume, "")?;
                reports.push(restored.report);
            }
            let pages = result.to_document()?.pages.into_iter().enumerate();
            let pages = pages.map(|(index, page)| (page.image, reports[result.series_of(index)].clone()));
            self.restored = Some((settings, pages.collect()));
        }
        Ok(self.results(settings).expect("they were just made"))
    }
}
