//! What the app and the page do, apart from drawing. Each sends [`Command`]s to [`serve`], which
//! runs off its interface's thread, and shows the [`Event`]s that come back.

mod blur;
mod messages;
mod open;
mod preview;
mod screen;
mod studio;

use std::cell::Cell;

pub use blur::Blur;
pub use futures_channel::mpsc::{UnboundedSender as Sender, unbounded as channel};
use futures_lite::{FutureExt, Stream, StreamExt, future};
pub use messages::{Activity, Command, Event, File, Layer, Pixels, Settings};
use studio::Studio;
use unsmear::Context;

/// What can change under a job without ending it.
#[derive(Default)]
struct Wishes {
    /// The pixel in the middle of the view.
    centre: Cell<[f32; 2]>,
    settings: Cell<Settings>,
    /// Finding the PSF does not depend on the settings.
    is_estimating: Cell<bool>,
}

/// Works until the commands end. A newer command replaces the job that is under way.
pub async fn serve(
    context: Context,
    mut commands: impl Stream<Item = Command> + Unpin,
    emit: impl Fn(Event),
) {
    let wishes = Wishes::default();
    let mut studio = Studio::new(context, &wishes, &emit);
    loop {
        let interruption = async {
            loop {
                match commands.next().await {
                    Some(Command::Look { x, y }) => wishes.centre.set([x, y]),
                    Some(Command::Settings(settings)) if wishes.is_estimating.get() => {
                        wishes.settings.set(settings)
                    }
                    command => break command,
                }
            }
        };
        let work = async {
            studio.work().await;
            future::pending().await
        };
        let Some(command) = interruption.or(work).await else { return };
        wishes.is_estimating.set(false);
        studio.obey(command);
    }
}
