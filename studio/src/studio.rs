//! The open picture, and the work that is still owed on it. Any job can be dropped at an `await`,
//! so each step records its result only once it is whole.

use std::ops::ControlFlow;
use std::path::Path;

use unsmear::io::{Document, Format};
use unsmear::{Context, Problem, Result};

use crate::blur::Found;
use crate::messages::sentence;
use crate::open::Open;
use crate::preview::Preview;
use crate::{Activity, Blur, Command, Event, File, Layer, Wishes, screen};

pub struct Studio<'a> {
    context: Context,
    wishes: &'a Wishes,
    emit: &'a dyn Fn(Event),
    open: Option<Open>,
    is_stopped: bool,
}

impl<'a> Studio<'a> {
    pub(crate) fn new(context: Context, wishes: &'a Wishes, emit: &'a dyn Fn(Event)) -> Self {
        Self { context, wishes, emit, open: None, is_stopped: false }
    }

    pub fn obey(&mut self, command: Command) {
        self.is_stopped = matches!(command, Command::Cancel);
        if self.open.as_mut().and_then(|open| open.to_save.take()).is_some() {
            self.note("nothing was saved");
        }
        let mut outcome = Ok(());
        match (command, &mut self.open) {
            (Command::Open(File { name, bytes }), _) => outcome = self.load(&name, &bytes),
            (Command::Mask { file }, _) => outcome = self.mask(file),
            (Command::Settings(settings), _) => self.wishes.settings.set(settings),
            (Command::Blur { blur }, Some(open)) => open.blur = Some(blur),
            (Command::Save { name }, Some(open)) => open.to_save = Some(name),
            _ => {}
        }
        self.report(outcome);
    }

    /// A file that cannot be read leaves the last one open.
    fn load(&mut self, name: &Path, bytes: &[u8]) -> Result<()> {
        let open = Open::new(Document::decode_file(name, bytes)?);
        let first = &open.document.pages[0];
        let size = first.image.size();
        let result = name.with_file_name(Format::of_contents(bytes)?.name_after(name, "-sharp"));
        (self.emit)(Event::Opened { name: name.to_owned(), result, width: size.width, height: size.height });
        (self.emit)(Event::Mask { name: None });
        open.screen.show(Layer::Before, &first.scene(), [0, 0], self.emit)?;
        if let pages @ 2.. = open.document.pages.len() {
            self.note(format_args!(
                "this is the first of {pages} pages; saving restores them all with its PSF"
            ));
        }
        self.wishes.centre.set([size.width, size.height].map(|len| len as f32 / 2.0));
        self.open = Some(open);
        Ok(())
    }

    /// A mask that cannot be used leaves the last one in use.
    fn mask(&mut self, file: Option<File>) -> Result<()> {
        let Some(open) = &mut self.open else { return Ok(()) };
        let read = |File { name, bytes }: &File| {
            Document::decode_file(name, bytes)?.pages[0].mask_for(&open.document.pages[0])
        };
        open.mask = file.as_ref().map(read).transpose()?;
        open.preview = None;
        (self.emit)(Event::Mask { name: file.and_then(|file| file.name.file_name().map(Into::into)) });
        Ok(())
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
        let preview =
            self.open.as_ref().filter(|open| open.blur.is_none()).and_then(|open| open.preview.as_ref());
        if !preview.is_some_and(|preview| preview.is_begun() && preview.is_for(settings)) {
            clear_results(self.emit);
            self.open.iter_mut().for_each(|open| open.preview = None);
        }
        (self.emit)(if self.is_stopped { Activity::Stopped } else { Activity::Idle }.status(None));
    }

    async fn find_psf(&mut self) -> Result<()> {
        let Some(open) = &mut self.open else { return Ok(()) };
        let Some(blur) = &open.blur else { return Ok(()) };
        (self.emit)(Activity::Estimating.status(None));
        self.wishes.is_estimating.set(true);
        // A light is pointed at on the page that is shown.
        let page = &open.document.pages[if matches!(blur, Blur::Estimate) { open.references[0] } else { 0 }];
        let found = blur.find(&self.context, page, &open.screen).await;
        self.wishes.is_estimating.set(false);
        open.blur = None;
        let Found { psf, source, text, notes } = found?;
        let pixels = psf.as_ref().map(|psf| screen::picture_of(&page.orient(psf, None)));
        (self.emit)(Event::Psf { pixels, text });
        (open.psf, open.psf_source) = (psf, source);
        open.preview = None;
        notes.into_iter().for_each(|note| self.note(note));
        Ok(())
    }

    async fn preview(&mut self) -> Result<()> {
        let emit = self.emit;
        let settings = self.wishes.settings.get();
        let Some(Open { document, references, screen, psf: Some(psf), mask, preview, .. }) = &mut self.open
        else {
            return Ok(());
        };
        emit(Activity::Restoring.status(Some(0.0)));
        let preview = match preview.take().filter(|preview| preview.is_for(settings)) {
            Some(kept) => preview.insert(kept),
            None => {
                let reference = document.pages[references[0]].scene();
                preview.insert(Preview::new(&self.context, Problem::new(&reference, psf), settings).await?)
            }
        };
        let scene = document.pages[0].scene();
        let problem = Problem::new(&scene, psf).masked(mask.as_ref());
        loop {
            let [x, y] = self.wishes.centre.get().map(|at| at as u32);
            let was_begun = preview.is_begun();
            let progress = teller(emit, Activity::Restoring);
            let Some((part, corner)) = preview.next(problem, [x, screen.flipped(y, 1)], progress).await?
            else {
                return Ok(());
            };
            // Until now the last settings' result has stayed, so that the picture does not flicker.
            if !was_begun {
                clear_results(emit);
                let used = part.report.method;
                if used != settings.method {
                    let text =
                        sentence(format_args!("this shows points on a background, so {used} restores it"));
                    emit(Event::Note { text });
                }
            }
            screen.show(Layer::After, &part.image, corner, emit)?;
            if let Some(confidence) = &part.confidence {
                screen.show(Layer::Confidence, confidence, corner, emit)?;
            }
        }
    }

    async fn save(&mut self) -> Result<()> {
        let Some(open) = &mut self.open else { return Ok(()) };
        let Some(name) = open.to_save.clone() else { return Ok(()) };
        (self.emit)(Activity::Saving.status(Some(0.0)));
        let progress = teller(self.emit, Activity::Saving);
        let encoded = open.encode(&self.context, &name, self.wishes.settings.get(), progress).await;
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

fn clear_results(emit: &dyn Fn(Event)) {
    for layer in [Layer::After, Layer::Confidence] {
        emit(Event::Clear { layer });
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
