//! What passes between an interface and the studio. `web/page/messages.ts` mirrors it. Positions
//! are in the picture's pixels as it is shown, from the top left.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use unsmear::{Error, Method, Options};

use crate::Blur;

#[derive(Clone, Deserialize, Serialize)]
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

    Blur {
        blur: Blur,
    },
    Settings(Settings),
    /// A picture that says where to restore. With none, all of it is.
    Mask {
        file: Option<File>,
    },
    /// The view is now centred here.
    Look {
        x: f32,
        y: f32,
    },
    /// Stops until the next command.
    Cancel,
    Resume,
    /// Restores every page at full size, in the format that the name ends in.
    Save {
        name: PathBuf,
    },
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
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
    },
    /// A piece of a layer, to draw over the earlier ones.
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
    /// The PSF in use, if there is one, and a sentence on it.
    Psf {
        pixels: Option<Pixels>,
        text: String,
    },
    /// The name of the mask in use, if there is one.
    Mask {
        name: Option<PathBuf>,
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
    Estimating,
    Restoring,
    Saving,
    Stopped,
}

impl Activity {
    pub(crate) fn status(self, share: Option<f32>) -> Event {
        let text = match self {
            Self::Idle => "Ready",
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
