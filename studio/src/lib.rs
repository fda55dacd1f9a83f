//! What the app and the page do, apart from drawing. Each sends [`Command`]s to [`serve`], which
//! runs off its interface's thread, and shows the [`Event`]s that come back.

mod blur;
mod history;
mod mask;
mod messages;
mod methods;
mod open;
mod preview;
mod screen;
mod studio;
mod volumes;

use std::cell::{Cell, RefCell};

pub use blur::{Blur, Place};
pub use futures_channel::mpsc::{UnboundedSender as Sender, unbounded as channel};
use futures_lite::{FutureExt, Stream, StreamExt, future};
use history::{History, Recipe};
pub use mask::Stroke;
pub use messages::{Activity, Command, Edit, Event, File, Layer, Pixels, PsfView, Settings};
pub use methods::MethodText;
use studio::Studio;
use unsmear::Context;

/// What can change under a job without ending it.
struct Wishes {
    /// The pixel in the middle of the view.
    centre: Cell<[f32; 2]>,
    /// The page to show, from 0.
    page: Cell<usize>,
    /// A z-stack is being restored, which serves every page.
    is_deep: Cell<bool>,
    history: RefCell<History>,
    /// Finding the PSF goes on as long as this is the blur that is wanted.
    sought: RefCell<Option<Blur>>,
}

impl Wishes {
    fn recipe(&self) -> Recipe {
        self.history.borrow().recipe().clone()
    }

    /// Takes note of a command, and returns whether the job that is under way can go on.
    fn hear(&self, command: &Command, emit: &dyn Fn(Event)) -> bool {
        match command {
            Command::Look { x, y } => {
                self.centre.set([*x, *y]);
                true
            }
            Command::Edit { edit } => {
                self.history.borrow_mut().edit(edit.clone(), emit);
                *self.sought.borrow() == Some(self.recipe().blur)
            }
            Command::Turn { page } => {
                self.page.set(*page);
                self.is_deep.get()
            }
            _ => false,
        }
    }
}

/// Works until the commands end. A newer command replaces the job that is under way.
pub async fn serve(
    context: Context,
    mut commands: impl Stream<Item = Command> + Unpin,
    emit: impl Fn(Event),
) {
    let history = History::new(Settings::default()).into();
    let wishes = Wishes {
        centre: Cell::default(),
        page: Cell::default(),
        is_deep: Cell::default(),
        history,
        sought: RefCell::default(),
    };
    let mut studio = Studio::new(context, &wishes, &emit);
    loop {
        let interruption = commands.find(|command| !wishes.hear(command, &emit));
        let work = async {
            studio.work().await;
            future::pending().await
        };
        let Some(command) = interruption.or(work).await else { return };
        wishes.sought.take();
        wishes.is_deep.take();
        studio.obey(command);
    }
}
