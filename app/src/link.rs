//! The studio's thread, and the channels to and from it.

use std::cell::Cell;
use std::sync::mpsc;
use std::thread::JoinHandle;

use eframe::egui;
use unsmear::{Context, io};
use unsmear_studio::{Blur, Command, Event, File, Sender, channel, serve};

use crate::patch::Patch;

pub enum News {
    Patch(Patch),
    /// A blur that the user chose in a dialog.
    Blur(Blur),
    Event(Event),
}

/// Tells the window from any thread.
#[derive(Clone)]
pub struct Teller(mpsc::Sender<News>, egui::Context);

impl Teller {
    /// Whatever is slow about an event is done here, before the window gets it.
    pub fn tell(&self, event: Event) {
        let _ = self.0.send(match event {
            Event::Patch { layer, x, y, pixels } => News::Patch(Patch::new(&self.1, layer, [x, y], &pixels)),
            Event::Saved(File { name, bytes }) => News::Event(match io::write_atomically(&name, &bytes) {
                Ok(()) => Event::Note { text: format!("Saved {}", name.display()) },
                Err(error) => Event::from(error),
            }),
            event => News::Event(event),
        });
        self.1.request_repaint();
    }

    pub fn choose(&self, blur: Blur) {
        let _ = self.0.send(News::Blur(blur));
    }
}

pub struct Link {
    pub adapter: String,
    pub commands: Sender<Command>,
    pub teller: Teller,
    news: mpsc::Receiver<News>,
    has_acted: Cell<bool>,
    pub thread: Option<JoinHandle<()>>,
}

impl Link {
    pub fn new(context: Context, egui: &egui::Context) -> Self {
        let ((commands, inbox), (outbox, news)) = (channel(), mpsc::channel());
        let (adapter, teller) = (context.name(), Teller(outbox, egui.clone()));
        let own = teller.clone();
        let thread =
            std::thread::spawn(move || pollster::block_on(serve(context, inbox, |event| own.tell(event))));
        Self { adapter, commands, teller, news, has_acted: Cell::new(false), thread: Some(thread) }
    }

    pub fn send(&self, command: impl Into<Command>) {
        let command = command.into();
        self.has_acted.update(|has| has || !matches!(command, Command::Look { .. }));
        let _ = self.commands.unbounded_send(command);
    }

    /// Whether the user has asked for something since the last call, which outdates old messages.
    pub fn take_has_acted(&self) -> bool {
        self.has_acted.take()
    }

    pub fn receive(&self) -> Option<News> {
        self.news.try_recv().ok()
    }
}

/// A file that is being written is finished before the program ends.
impl Drop for Link {
    fn drop(&mut self) {
        self.commands.close_channel();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
