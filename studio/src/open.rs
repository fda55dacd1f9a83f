//! The open file, and what the user has said of it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

use unsmear::io::{self, Document, Format, Picture};
use unsmear::{Context, Error, Image, Pipeline, Problem, Progress, Report, Result, Size};

use crate::blur::{Found, Search};
use crate::mask::Painted;
use crate::preview::{Preview, blended};
use crate::screen::Screen;
use crate::{Blur, Event, Layer, Settings};

pub struct Open {
    pub document: Document,
    /// For each page, the one whose settings it is restored with.
    pub references: Vec<usize>,
    /// The page that is shown, and the screen of the one that it goes by.
    pub page: usize,
    pub screen: Screen,
    /// Each place is searched once, so that going back to it takes no time.
    pub searches: Vec<Search>,
    /// The blur that `found` came from.
    pub blur: Option<Blur>,
    /// Its PSF is that of the page that is shown.
    pub found: Found,
    /// The interface shows `found`, and has not been told of a search since.
    pub is_found_shown: bool,
    pub painted: Painted,
    pub preview: Option<Preview>,
    pub to_save: Option<PathBuf>,
}

impl Open {
    pub fn new(document: Document) -> Self {
        let references = document.references(false);
        let page = first_to_show(&document);
        Self {
            page,
            screen: Screen::of(&document.pages[references[page]]),
            references,
            document,
            searches: Vec::new(),
            blur: None,
            found: Found::default(),
            is_found_shown: false,
            painted: Painted::default(),
            preview: None,
            to_save: None,
        }
    }

    /// Shows the page as it came, on the scale of the one that it goes by.
    pub fn show_page(&mut self, emit: &dyn Fn(Event)) -> Result<()> {
        self.screen = Screen::of(&self.document.pages[self.references[self.page]]);
        emit(Event::Clear { layer: Layer::Before });
        self.screen.show(Layer::Before, &self.document.pages[self.page].scene(), [0, 0], emit)
    }

    /// The file that the command would write, which a preview's regions only come close to.
    pub async fn encode(
        &mut self,
        context: &Context,
        name: &Path,
        settings: Settings,
        progress: impl Progress,
    ) -> Result<(Vec<u8>, Vec<String>)> {
        let format = Format::of(name)?;
        format.ensure_holds(&self.document)?;
        // A browser has no room for a large picture's preview beside its result.
        if self.document.pages[0].image.samples().len() as u64 > Size::MAX_SAMPLES / 2 {
            self.preview = None;
        }
        let results = match &mut self.found.volumes {
            Some(volumes) => {
                let results = volumes.restore(context, &self.document, settings, progress).await?;
                let mask = self.painted.shares.as_ref();
                let finish = |(page, (image, report)): (&Picture, &(Image, Report))| {
                    (
                        blended(page.image.clone(), image, settings.amount, mask),
                        with_amount(report, settings.amount),
                    )
                };
                self.document.pages.iter().zip(results).map(finish).collect()
            }
            None => self.restore_pages(context, settings, progress).await?,
        };

        // The originals are swapped out and back, since a browser has no room for a copy.
        let pages = self.document.pages.iter_mut().zip(results);
        let originals = pages.map(|(page, (image, report))| page.replace_scene(image, &io::history(report)));
        let originals = originals.collect::<Result<Vec<_>>>()?;
        let encoded = self.document.encode(format);
        self.document.pages.iter_mut().zip(originals).for_each(|(page, original)| page.image = original);
        encoded
    }

    async fn restore_pages(
        &self,
        context: &Context,
        settings: Settings,
        mut progress: impl Progress,
    ) -> Result<Vec<(Image, Report)>> {
        let missing =
            || Error::Input("no blur is chosen, so nothing has changed; find or set one first".into());
        let psf = self.found.psf.as_ref().ok_or_else(missing)?;
        let mask = self.painted.shares.as_ref();
        let pages = &self.document.pages;
        let mut results = Vec::new();
        let previewed = self.preview.as_ref().filter(|preview| self.page == 0 && preview.is_for(settings));
        if let Some(whole) = previewed.and_then(Preview::whole) {
            let report = with_amount(&whole.restored.report, settings.amount);
            results.push((whole.blended(&pages[0].scene(), settings.amount, mask)?, report));
        }
        let mut pipeline = Pipeline::new(context, &Settings { confidence: false, ..settings }.options())?;
        let mut analysed = HashMap::new();
        for (index, page) in pages.iter().enumerate().skip(results.len()) {
            let own = self.found.source.as_ref().map(|source| source.psf_for(page, false)).transpose()?;
            let psf = own.as_ref().map_or(psf, |(own, _)| own);
            let statistics = match analysed.entry(self.references[index]) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    let reference = pages[*entry.key()].scene();
                    entry.insert(pipeline.analyse(Problem::new(&reference, psf)).await?)
                }
            };
            let scene = page.scene();
            let problem = Problem::new(&scene, psf).masked(mask);
            let progress = |share| progress((index as f32 + share) / pages.len() as f32);
            let restored =
                pipeline.restore_region(problem, statistics, scene.size().into(), progress).await?;
            results.push((restored.image, restored.report));
        }
        Ok(results)
    }
}

/// A stack's first slice is seldom in focus, so it opens at the one with the most contrast.
fn first_to_show(document: &Document) -> usize {
    let pages = &document.pages;
    let is_stack = pages.len() > 1 && pages.iter().all(|page| page.image.size() == pages[0].image.size());
    if is_stack { document.references(true)[0] } else { 0 }
}

/// For a restoration in full, of which only so much is taken.
fn with_amount(report: &Report, amount: f32) -> Report {
    let mut report = report.clone();
    report.amount *= amount;
    report.channels.iter_mut().for_each(|channel| channel.amount *= amount);
    report
}
