//! The open file, and what the user has said of it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

use unsmear::io::{self, Document, Format, Picture};
use unsmear::{Context, Error, Image, Pipeline, Problem, Progress, Psf, Restored, Result};

use crate::preview::Preview;
use crate::screen::Screen;
use crate::{Blur, Settings};

pub struct Open {
    pub document: Document,
    /// For each page, the one whose settings it is restored with.
    pub references: Vec<usize>,
    pub screen: Screen,
    /// One that has yet to become the PSF.
    pub blur: Option<Blur>,
    /// That of the first page.
    pub psf: Option<Psf>,
    pub psf_source: Option<Picture>,
    /// Its rows lie as the pages' do.
    pub mask: Option<Image>,
    pub preview: Option<Preview>,
    pub to_save: Option<PathBuf>,
}

impl Open {
    pub fn new(document: Document) -> Self {
        Self {
            references: document.references(false),
            screen: Screen::of(&document.pages[0]),
            document,
            blur: Some(Blur::Estimate),
            psf: None,
            psf_source: None,
            mask: None,
            preview: None,
            to_save: None,
        }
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
        let results = self.restore_pages(context, settings, progress).await?;

        // The originals are swapped out and back, since a browser has no room for a copy.
        let pages = self.document.pages.iter_mut().zip(results);
        let originals =
            pages.map(|(page, result)| page.replace_scene(result.image, &io::history(result.report)));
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
    ) -> Result<Vec<Restored>> {
        let missing =
            || Error::Input("there is no PSF, so nothing has changed; shape, draw or load one first".into());
        let psf = self.psf.as_ref().ok_or_else(missing)?;
        let previewed = self.preview.as_ref().filter(|preview| preview.is_for(settings));
        let mut results = Vec::from_iter(previewed.and_then(|preview| preview.whole.clone()));
        let mut pipeline = Pipeline::new(context, &Settings { confidence: false, ..settings }.options())?;
        let mut analysed = HashMap::new();
        let pages = &self.document.pages;
        for (index, page) in pages.iter().enumerate().skip(results.len()) {
            let own = self.psf_source.as_ref().map(|source| source.psf_for(page, false)).transpose()?;
            let psf = own.as_ref().map_or(psf, |(own, _)| own);
            let statistics = match analysed.entry(self.references[index]) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    let reference = pages[*entry.key()].scene();
                    entry.insert(pipeline.analyse(Problem::new(&reference, psf)).await?)
                }
            };
            let scene = page.scene();
            let problem = Problem::new(&scene, psf).masked(self.mask.as_ref());
            let progress = |share| progress((index as f32 + share) / pages.len() as f32);
            results.push(pipeline.restore_region(problem, statistics, scene.size().into(), progress).await?);
        }
        Ok(results)
    }
}
