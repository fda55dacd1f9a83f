//! The open picture, and the work that is still owed on it. Any job can be dropped at an `await`,
//! so each step records its result only once it is whole.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::path::Path;

use unsmear::cpu::pause;
use unsmear::io::{Document, Format};
use unsmear::{Context, Error, Problem, Result};

use crate::blur::Search;
use crate::history::{History, Recipe};
use crate::messages::sentence;
use crate::open::Open;
use crate::preview::{Preview, blended};
use crate::screen::Screen;
use crate::{Activity, Blur, Command, Event, File, Layer, MethodText, Place, PsfView, Wishes};

pub struct Studio<'a> {
    context: Context,
    wishes: &'a Wishes,
    emit: &'a dyn Fn(Event),
    open: Option<Open>,
    is_stopped: bool,
    /// The GPU has failed, and the work is to be done again without it.
    has_failed: Cell<bool>,
}

impl<'a> Studio<'a> {
    pub(crate) fn new(context: Context, wishes: &'a Wishes, emit: &'a dyn Fn(Event)) -> Self {
        Self { context, wishes, emit, open: None, is_stopped: false, has_failed: Cell::new(false) }
    }

    pub fn obey(&mut self, command: Command) {
        self.is_stopped = matches!(command, Command::Cancel);
        if self.open.as_mut().and_then(|open| open.to_save.take()).is_some() {
            self.note("nothing was saved");
        }
        match (command, &mut self.open) {
            (Command::Open(File { name, bytes }), _) => {
                let loaded = self.load(&name, &bytes);
                self.report(loaded);
            }
            (Command::Save { name }, Some(open)) => open.to_save = Some(name),
            _ => {}
        }
    }

    /// A file that cannot be read leaves the last one open.
    fn load(&mut self, name: &Path, bytes: &[u8]) -> Result<()> {
        (self.emit)(Activity::Opening.status(Some(0.0)));
        let open = Open::new(Document::decode_file(name, bytes)?);
        let shown = &open.document.pages[open.page];
        let size = shown.image.size();
        let format = if Format::is_raw(name) { Format::Dng } else { Format::of_contents(bytes)? };
        let result = name.with_file_name(format.name_after(name, "-sharp"));
        // Only the settings suit another picture.
        let history = History::new(self.wishes.recipe().settings);
        history.announce(self.emit);
        self.wishes.history.replace(history);
        (self.emit)(Activity::Estimating.status(Some(0.0)));
        let pages = open.document.pages.len();
        (self.emit)(Event::Opened {
            name: name.to_owned(),
            result,
            width: size.width,
            height: size.height,
            pages,
            page: open.page,
        });
        (self.emit)(Event::Psf(PsfView::default()));
        (self.emit)(Event::Mask { veil: None });
        open.screen.show(Layer::Before, &shown.scene(), [0, 0], self.emit)?;
        if pages > 1 && !open.document.states_optics() {
            self.note(format_args!("saving restores all {pages} pages with one blur"));
        }
        self.context.notes().iter().for_each(|note| self.note(note));
        self.wishes.page.set(open.page);
        self.wishes.centre.set([size.width, size.height].map(|len| len as f32 / 2.0));
        self.open = Some(open);
        Ok(())
    }

    /// Brings the PSF, the mask and the preview up to date with the recipe.
    pub async fn work(&mut self) {
        let turned = self.turn();
        self.report(turned);
        while !self.is_stopped {
            while !self.has_failed.get()
                && let Err(error) = self.update_psf().await
            {
                self.report(Err(error));
            }
            self.show_psf();
            let masked = self.update_mask();
            self.report(masked);
            let saved = self.save().await;
            self.report(saved);
            let previewed = self.preview().await;
            self.is_stopped = previewed.is_err();
            self.report(previewed);
            if !self.has_failed.take() {
                break;
            }
            self.note("the GPU has failed, so the CPU takes over");
            self.context = Context::cpu();
            self.open.iter_mut().for_each(|open| open.preview = None);
            self.is_stopped = false;
        }
        self.clear_stale_results();
        (self.emit)(if self.is_stopped { Activity::Stopped } else { Activity::Idle }.status(None));
    }

    /// Shows the page that is wanted, if that is another.
    fn turn(&mut self) -> Result<()> {
        let Some(open) = &mut self.open else { return Ok(()) };
        let page = self.wishes.page.get().min(open.document.pages.len() - 1);
        if page == std::mem::replace(&mut open.page, page) {
            return Ok(());
        }
        // A file may hold another PSF for this page's channel.
        open.blur.take_if(|_| open.found.source.is_some());
        open.preview = None;
        clear_results(self.emit);
        open.show_page(self.emit)
    }

    /// What is left on screen must not pass for the result of the present recipe.
    fn clear_stale_results(&mut self) {
        let Some(open) = &mut self.open else { return };
        let Recipe { blur, settings, .. } = self.wishes.recipe();
        let is_current = |preview: &Preview| preview.is_begun() && preview.is_for(settings);
        let has_volumes =
            open.found.volumes.as_ref().is_some_and(|volumes| volumes.results(settings).is_some());
        if open.blur != Some(blur) || !(has_volumes || open.preview.as_ref().is_some_and(is_current)) {
            clear_results(self.emit);
            open.preview = None;
        }
    }

    /// A blur that cannot be had is taken back, for the last one of the same way or else the finder's.
    async fn update_psf(&mut self) -> Result<()> {
        let blur = self.wishes.recipe().blur;
        if self.open.as_ref().is_none_or(|open| open.blur.as_ref() == Some(&blur)) {
            return Ok(());
        }
        let searched = self.search(&blur).await;
        let Some(open) = &mut self.open else { return Ok(()) };
        let flat = || blur.resolve(&open.document.pages[open.page], &open.searches);
        match searched.and_then(|()| blur.resolve_in_depth(&open.document)?.map_or_else(flat, Ok)) {
            Ok(found) => {
                found.notes.iter().for_each(|note| (self.emit)(Event::Note { text: sentence(note) }));
                open.blur = Some(blur);
                // The slices of a volume belong together, even if the file does not say so.
                let was_deep = open.found.volumes.is_some();
                let is_deep = found.volumes.is_some();
                open.found = found;
                open.is_found_shown = false;
                open.preview = None;
                if is_deep != was_deep {
                    open.references = open.document.references(is_deep);
                    open.show_page(self.emit)?;
                }
                Ok(())
            }
            Err(error) if is_of_gpu(&error, &self.context) => Err(error),
            Err(error) => {
                let last = match &open.blur {
                    // Nothing is left to fall back on, so it counts as tried.
                    None if blur == Blur::default() => open.blur.insert(blur.clone()),
                    Some(last) if last.is_same_way(&blur) || blur == Blur::default() => last,
                    _ => &Blur::default(),
                };
                let mend = |recipe: &mut Recipe| {
                    if recipe.blur == blur {
                        recipe.blur = last.clone();
                    }
                };
                self.wishes.history.borrow_mut().retract(mend, self.emit);
                Err(error)
            }
        }
    }

    /// Searches any place that the blur names, unless that has been done.
    async fn search(&mut self, blur: &Blur) -> Result<()> {
        let (Some(open), &Blur::Find { place, .. }) = (&mut self.open, blur) else { return Ok(()) };
        if blur.is_stated_by(&open.document) || open.searches.iter().any(|search| search.place == place) {
            return Ok(());
        }
        // A search takes a while, and meanwhile the last blur must not pass for its outcome.
        (self.emit)(Activity::Estimating.status(Some(0.0)));
        (self.emit)(Event::Psf(PsfView::default()));
        clear_results(self.emit);
        open.is_found_shown = false;
        open.preview.iter_mut().for_each(Preview::forget_shown);

        // A light or an area is pointed at on the page that is shown.
        let page =
            &open.document.pages[if place == Place::Whole { open.references[open.page] } else { open.page }];
        let progress = teller(self.emit, Activity::Estimating);
        self.wishes.sought.replace(Some(blur.clone()));
        let search = Search::new(&self.context, page, &open.screen, place, progress).await;
        self.wishes.sought.take();
        open.searches.push(search?);
        Ok(())
    }

    fn show_psf(&mut self) {
        if let Some(open) = self.open.as_mut().filter(|open| !open.is_found_shown) {
            (self.emit)(Event::Psf(open.found.view(&open.document.pages[0])));
            open.is_found_shown = true;
        }
    }

    /// A mask that cannot be used is taken back, which leaves the last one in use.
    fn update_mask(&mut self) -> Result<()> {
        let mask = self.wishes.recipe().mask;
        let Some(open) = self.open.as_mut().filter(|open| open.painted.mask != mask) else { return Ok(()) };
        if let Err(error) = open.painted.update(&mask, &open.document.pages[0], &open.screen) {
            let mend = |recipe: &mut Recipe| {
                if recipe.mask.file == mask.file {
                    recipe.mask = open.painted.mask.clone();
                }
            };
            self.wishes.history.borrow_mut().retract(mend, self.emit);
            return Err(error);
        }
        open.preview.iter_mut().for_each(Preview::forget_shown);
        (self.emit)(Event::Mask {
            veil: open.painted.shares.as_ref().map(|shares| open.screen.veil(shares)),
        });
        Ok(())
    }

    async fn preview(&mut self) -> Result<()> {
        let emit = self.emit;
        let settings = self.wishes.recipe().settings;
        if self.open.as_ref().is_some_and(|open| open.found.volumes.is_some()) {
            return self.preview_slice().await;
        }
        let Some(Open { document, references, page, screen, found, painted, preview, .. }) = &mut self.open
        else {
            return Ok(());
        };
        let Some(psf) = &found.psf else { return Ok(()) };
        let preview = match preview.take().filter(|preview| preview.is_for(settings)) {
            Some(kept) => preview.insert(kept),
            None => {
                emit(Activity::Restoring.status(Some(0.0)));
                let reference = document.pages[references[*page]].scene();
                preview.insert(Preview::new(&self.context, Problem::new(&reference, psf), settings).await?)
            }
        };
        let scene = document.pages[*page].scene();
        loop {
            // A slider sends many commands, of which only the last need be shown.
            pause().await;
            let [x, y] = self.wishes.centre.get().map(|at| at as u32);
            let centre = [x, screen.flipped(y, 1)];
            if let Some(part) = preview.next_to_show(settings.amount, centre) {
                let corner = [part.region.left, part.region.top];
                let blend = part.blended(&scene, settings.amount, painted.shares.as_ref())?;
                screen.show(Layer::After, &blend, corner, emit)?;
                if let Some(confidence) = &part.restored.confidence {
                    screen.show(Layer::Confidence, confidence, corner, emit)?;
                }
                continue;
            }
            let was_begun = preview.is_begun();
            let progress = teller(emit, Activity::Restoring);
            let Some(part) = preview.advance(Problem::new(&scene, psf), centre, progress).await? else {
                return Ok(());
            };
            // Until now the last settings' result has stayed, so that the picture does not flicker.
            if !was_begun {
                clear_results(emit);
                let used = part.restored.report.method;
                if used != settings.method {
                    let title = MethodText::of(used).title;
                    emit(Event::Note {
                        text: format!("This shows points on a background, so the method is {title}."),
                    });
                }
            }
        }
    }

    async fn preview_slice(&mut self) -> Result<()> {
        let settings = self.wishes.recipe().settings;
        let Some(Open { document, found, .. }) = &mut self.open else { return Ok(()) };
        let Some(volumes) = &mut found.volumes else { return Ok(()) };
        let is_new = volumes.results(settings).is_none();
        self.wishes.is_deep.set(true);
        let restored =
            volumes.restore(&self.context, document, settings, teller(self.emit, Activity::Restoring)).await;
        self.wishes.is_deep.set(false);
        let (_, report) = &restored?[0];
        let used = report.method;
        if is_new && used != settings.method {
            self.note(format_args!("this is a z-stack, so the method is {}", MethodText::of(used).title));
        }
        self.turn()?;

        let Some(Open { document, references, page, found, painted, .. }) = &self.open else { return Ok(()) };
        let Some(results) = found.volumes.as_ref().and_then(|volumes| volumes.results(settings)) else {
            return Ok(());
        };
        let [slice, reference] = [*page, references[*page]].map(|page| {
            blended(
                document.pages[page].image.clone(),
                &results[page].0,
                settings.amount,
                painted.shares.as_ref(),
            )
        });
        // Restoring gathers the light into far brighter points, so the result has a scale of its own.
        Screen::of_image(&reference, &document.pages[*page]).show(Layer::After, &slice, [0, 0], self.emit)
    }

    async fn save(&mut self) -> Result<()> {
        let Some(open) = &mut self.open else { return Ok(()) };
        let Some(name) = open.to_save.clone() else { return Ok(()) };
        (self.emit)(Activity::Saving.status(Some(0.0)));
        let progress = teller(self.emit, Activity::Saving);
        let encoded = open.encode(&self.context, &name, self.wishes.recipe().settings, progress).await;
        open.to_save.take_if(|_| !encoded.as_ref().is_err_and(|error| is_of_gpu(error, &self.context)));
        let (bytes, notes) = encoded?;
        (self.emit)(Event::Saved(File { name, bytes }));
        notes.into_iter().for_each(|note| self.note(note));
        Ok(())
    }

    fn note(&self, text: impl ToString) {
        (self.emit)(Event::Note { text: sentence(text) });
    }

    fn report(&self, outcome: Result<()>) {
        match outcome {
            Err(error) if is_of_gpu(&error, &self.context) => self.has_failed.set(true),
            Err(error) => (self.emit)(error.into()),
            Ok(()) => {}
        }
    }
}

fn is_of_gpu(error: &Error, context: &Context) -> bool {
    error.is_of_device() && !context.is_cpu()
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
