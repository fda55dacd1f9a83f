//! What passes between an interface and the studio. `web/page/messages.ts` mirrors it. Positions
//! are in the picture's pixels as it is shown, from the top left.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use unsmear::{Error, Method, Options};

use crate::{Blur, Stroke};

#[derive(Clone, PartialEq, Eq, Deserialize, Serialize)]
pub struct File {
    pub name: PathBuf,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Command {
    /// Its blur is then estimated.
    Open(File),
    Edit {
        edit: Edit,
    },
    /// The view is now centred here.
    Look {
        x: f32,
        y: f32,
    },
    /// Shows another page or slice, counted from 0.
    Turn {
        page: usize,
    },
    /// Stops until the next command.
    Cancel,
    Resume,
    /// Restores every page at full size, in the format that the name ends in.
    Save {
        name: PathBuf,
    },
}

/// A change to the result.
#[derive(Clone, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Edit {
    Blur {
        blur: Blur,
    },
    Settings(Settings),
    /// A picture that says where to restore, in place of any strokes. With none, all of it is restored.
    Mask {
        file: Option<File>,
    },
    Paint(Stroke),
    Undo,
    Redo,
}

impl From<Edit> for Command {
    fn from(edit: Edit) -> Self {
        Self::Edit { edit }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
pub struct Settings {
    pub method: Method,
    pub amount: f32,
    pub strength: f32,
    /// Show the method's confidence in place of its result.
    pub confidence: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { method: Method::default(), amount: 1.0, strength: 1.0, confidence: false }
    }
}

impl Settings {
    pub fn layer(self) -> Layer {
        if self.confidence && self.method.has_confidence() { Layer::Confidence } else { Layer::After }
    }

    pub(crate) fn options(self) -> Options {
        let mut options = Options::default();
        options.method = self.method;
        options.amount = self.amount;
        options.strength = self.strength;
        options.confidence = self.layer() == Layer::Confidence;
        options
    }
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Event {
    /// All layers are now empty. `result` is a name to save under.
    Opened {
        name: PathBuf,
        result: PathBuf,
        width: u32,
        height: u32,
        pages: usize,
        /// The one that is shown, counted from 0.
        page: usize,
    },
    /// The controls must now show these, since it was not they that chose them.
    Controls {
        blur: Blur,
        settings: Settings,
    },
    History {
        can_undo: bool,
        can_redo: bool,
    },
    /// A piece of a layer, in place of any earlier one with the same corner.
    Patch {
        layer: Layer,
        x: u32,
        y: u32,
        pixels: Pixels,
    },
    /// The layer's patches are out of date.
    Clear {
        layer: Layer,
    },
    Psf(PsfView),
    /// With a mask, a tint to stretch over the picture, which covers what is not restored.
    Mask {
        veil: Option<Pixels>,
    },
    Status {
        activity: Activity,
        text: &'static str,
        share: Option<f32>,
    },
    Note {
        text: String,
    },
    Error {
        text: String,
    },
    /// For the interface to write or download.
    Saved(File),
}

/// The PSF in use, as the user sees it.
#[derive(Default, Serialize)]
pub struct PsfView {
    /// With none, the picture is left as it is.
    pub pixels: Option<Pixels>,
    pub text: String,
    /// What to try next, or nothing.
    pub advice: &'static str,
    /// The finder's best guesses, if it is unsure.
    pub choices: Vec<Pixels>,
    /// The index of the guess in use.
    pub chosen: Option<usize>,
}

impl From<Error> for Event {
    fn from(error: Error) -> Self {
        Self::Error { text: sentence(error) }
    }
}

/// The library's messages are written to follow `error:`.
pub(crate) fn sentence(text: impl ToString) -> String {
    let mut text = text.to_string() + ".";
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Layer {
    Before,
    After,
    Confidence,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activity {
    #[default]
    Idle,
    Opening,
    Estimating,
    Restoring,
    Saving,
    Stopped,
}

impl Activity {
    /// A change would cancel the saving, or be meant for the last picture.
    pub fn allows_edits(self) -> bool {
        !matches!(self, Self::Opening | Self::Saving)
    }

    pub(crate) fn status(self, share: Option<f32>) -> Event {
        let text = match self {
            Self::Idle => "Ready",
            Self::Opening => "Opening…",
            Self::Estimating => "Finding the blur…",
            Self::Restoring => "Restoring…",
            Self::Saving => "Saving at full size…",
            Self::Stopped => "Stopped",
        };
        Event::Status { activity: self, text, share }
    }
}

/// Rows of 8-bit RGBA from the top, with straight alpha.
#[derive(Serialize)]
pub struct Pixels {
    pub width: u32,
    pub height: u32,
    #[serde(with = "serde_bytes")]
    pub rgba: Vec<u8>,
}
