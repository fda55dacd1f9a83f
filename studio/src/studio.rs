//! The open picture, and the work that is still owed on it. Any job can be dropped at an `await`,
//! so each step records its result only once it is whole.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use unsmear::io::{self, Document, Format, Picture};
use unsmear::{Context, Error, Psf, Restorer, Result};

use crate::blur::Found;
use crate::messages::sentence;
use crate::preview::Preview;
use crate::screen::{self, Screen};
use crate::{Activity, Blur, Command, Event, File, Layer, Settings, Wishes};

pub struct Studio<'a> {
    context: Context,
    wishes: &'a Wishes,
    emit: &'a dyn Fn(Event),
    open: Option<Open>,
    is_stopped: bool,
}

struct Open {
    document: Document,
    screen: Screen,
    /// One that has yet to become the PSF.
    blur: Option<Blur>,
    /// That of the first page.
    psf: Option<Psf>,
    psf_source: Option<Picture>,
    /// Of the result and of the confidence.
    previews: [Option<Preview>; 2],
    to_save: Option<PathBuf>,
}

const PREVIEWED: [Layer; 2] = [Layer::After, Layer::Confidence];

impl<'a> Studio<'a> {
    pub(crate) fn new(context: Context, wishes: &'a Wishes, emit: &'a dyn Fn(Event)) -> Self {
        Self { context, wishes, emit, open: None, is_stopped: false }
    }

    pub fn obey(&mut self, command: Command) {
        self.is_stopped = matches!(command, Command::Cancel);
        if self.open.as_mut().and_then(|open| open.to_save.take()).is_some() {
            self.note("nothing was saved");
        }
        match (command, &mut self.open) {
            (Command::Open(File { name, bytes }), _) => self.load(&name, &bytes),
            (Command::Settings(settings), _) => self.wishes.settings.set(settings),
            (Command::Blur { blur }, Some(open)) => open.blur = Some(blur),
            (Command::Save { name }, Some(open)) => open.to_save = Some(name),
            _ => {}
        }
    }

    /// A file that cannot be read leaves the last one open.
    fn load(&mut self, name: &Path, bytes: &[u8]) {
        let loaded = Document::decode_file(name, bytes).and_then(|document| {
            let (screen, size) = (Screen::of(&document.pages[0]), document.pages[0].image.size());
            let result = name.with_file_name(Format::of_contents(bytes)?.name_after(name, "-sharp"));
            let name = name.to_owned();
            (self.emit)(Event::Opened { name, result, width: size.width, height: size.height });
            screen.show(Layer::Before, &document.pages[0].scene(), [0, 0], self.emit)?;
            if let pages @ 2.. = document.pages.len() {
                self.note(format_args!(
                    "this is the first of {pages} pages; saving restores them all with its PSF"
                ));
            }
            self.wishes.centre.set([size.width, size.height].map(|len| len as f32 / 2.0));
            let blur = Some(Blur::Estimate);
            self.open = Some(Open {
                document,
                screen,
                blur,
                psf: None,
                psf_source: None,
                previews: [None, None],
                to_save: None,
            });
            Ok(())
        });
        self.report(loaded);
    }

    pub async fn work(&mut self) {
        if !self.is_stopped {
            // A PSF that cannot be had leaves the last one in use.
            let found = self.find_psf().await;
            self.report(found);
            let saved = self.save().await;
            self.report(saved);
            let previewed = self.preview().await;
            self.is_stopped = previewed.is_err();
            self.report(previewed);
        }
        // What is left on screen must not pass for the result of the present settings.
        let settings = self.wishes.settings.get();
        for (slot, layer) in PREVIEWED.into_iter().enumerate() {
            let preview = self
                .open
                .as_ref()
                .filter(|open| open.blur.is_none())
                .and_then(|open| open.previews[slot].as_ref());
            if !preview.is_some_and(|preview| preview.is_begun() && preview.is_for(settings)) {
                (self.emit)(Event::Clear { layer });
                self.open.iter_mut().for_each(|open| open.previews[slot] = None);
            }
        }
        (self.emit)(if self.is_stopped { Activity::Stopped } else { Activity::Idle }.status(None));
    }

    async fn find_psf(&mut self) -> Result<()> {
        let Some(open) = &mut self.open else { return Ok(()) };
        let Some(blur) = &open.blur else { return Ok(()) };
        (self.emit)(Activity::Estimating.status(None));
        self.wishes.is_estimating.set(true);
        let page = &open.document.pages[0];
        let found = blur.find(&self.context, page, &open.screen).await;
        self.wishes.is_estimating.set(false);
        open.blur = None;
        let Found { psf, source, text, notes } = found?;
        let pixels = psf.as_ref().map(|psf| screen::picture_of(&page.orient(psf, None)));
        (self.emit)(Event::Psf { pixels, text });
        (open.psf, open.psf_source) = (psf, source);
        open.previews = [None, None];
        notes.into_iter().for_each(|note| self.note(note));
        Ok(())
    }

    async fn preview(&mut self) -> Result<()> {
        let (emit, settings) = (self.emit, self.wishes.settings.get());
        let Some(Open { document, screen, psf: Some(psf), previews, .. }) = &mut self.open else {
            return Ok(());
        };
        let (layer, scene) = (settings.layer(), document.pages[0].scene());
        let slot = &mut previews[usize::from(layer == Layer::Confidence)];
        emit(Activity::Restoring.status(Some(0.0)));
        let preview = match slot.take().filter(|preview| preview.is_for(settings)) {
            Some(preview) => slot.insert(preview),
            None => slot.insert(Preview::new(&self.context, &scene, psf, settings).await?),
        };
        loop {
            let ([x, y], was_begun) = (self.wishes.centre.get().map(|at| at as u32), preview.is_begun());
            let progress = teller(emit, Activity::Restoring);
            let Some((part, corner)) =
                preview.next((&scene, psf), [x, screen.flipped(y, 1)], progress).await?
            else {
                return Ok(());
            };
            // Until now the last settings' result has stayed, so that the picture does not flicker.
            if !was_begun {
                emit(Event::Clear { layer });
                let used = part.report.method;
                if used != settings.method {
                    emit(Event::Note {
                        text: sentence(format_args!(
                            "this shows points on a background, so {used} restores it"
                        )),
                    });
                }
            }
            screen.show(layer, &part.image, corner, emit)?;
        }
    }

    async fn save(&mut self) -> Result<()> {
        let Some(open) = &mut self.open else { return Ok(()) };
        let Some(name) = open.to_save.clone() else { return Ok(()) };
        (self.emit)(Activity::Saving.status(Some(0.0)));
        let encoded = open.encode(&self.context, &name, self.wishes.settings.get(), self.emit).await;
        open.to_save = None;
        let (bytes, notes) = encoded?;
        notes.into_iter().for_each(|note| self.note(note));
        (self.emit)(Event::Saved(File { name, bytes }));
        Ok(())
    }

    fn note(&self, text: impl ToString) {
        (self.emit)(Event::Note { text: sentence(text) });
    }

    fn report(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            (self.emit)(error.into());
        }
    }
}

impl Open {
    /// The file that the command would write, which a preview's parts only come close to.
    async fn encode(
        &mut self,
        context: &Context,
        name: &Path,
        settings: Settings,
        emit: &dyn Fn(Event),
    ) -> Result<(Vec<u8>, Vec<String>)> {
        let format = Format::of(name)?;
        format.ensure_holds(&self.document)?;
        let missing =
            || Error::Input("there is no PSF, so nothing has changed; shape, draw or load one first".into());
        let psf = self.psf.as_ref().ok_or_else(missing)?;
        let previewed = self.previews[0].as_ref().filter(|preview| preview.is_for(settings));
        let mut results = Vec::from_iter(previewed.and_then(|preview| preview.whole.clone()));
        let (pages, mut tell, mut prepared) =
            (&mut self.document.pages, teller(emit, Activity::Saving), None);
        for (index, page) in pages.iter().enumerate().skip(results.len()) {
            let size = page.image.size();
            let own = self.psf_source.as_ref().map(|source| source.psf_for(page, false)).transpose()?;
            let psf = own.as_ref().map_or(psf, |(own, _)| own);
            let kept = prepared.take().filter(|kept: &Restorer| kept.is_for(size, psf));
            let restorer = prepared.insert(match kept {
                Some(kept) => kept,
                None => Restorer::new(context, size, psf, &settings.options()).await?,
            });
            let progress = |share| tell((index as f32 + share) / pages.len() as f32);
            results.push(restorer.run_with_progress(&page.scene(), psf, progress).await?);
        }

        // The originals are swapped out and back, since a browser has no room for a copy.
        let originals = pages
            .iter_mut()
            .zip(results)
            .map(|(page, result)| page.replace_scene(result.image, &io::history(result.report)));
        let originals = originals.collect::<Result<Vec<_>>>()?;
        let encoded = self.document.encode(format);
        self.document.pages.iter_mut().zip(originals).for_each(|(page, original)| page.image = original);
        encoded
    }
}

/// Passes on progress a hundredth at a time.
fn teller(emit: &dyn Fn(Event), activity: Activity) -> impl FnMut(f32) -> ControlFlow<()> {
    let mut told = 0.0;
    move |share| {
        if share >= told + 0.01 {
            emit(activity.status(Some(share)));
            told = share;
        }
        ControlFlow::Continue(())
    }
}
