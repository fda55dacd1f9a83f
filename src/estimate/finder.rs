//! The ways to find a PSF.

use std::str::FromStr;

use crate::{Error, Result};

/// What to find a PSF from. It parses from text such as `blind` or `streak:410,220`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finder {
    /// Whichever of the others explains the picture best.
    #[default]
    Auto,
    /// Edges, for shake or blur of any shape.
    Blind,
    /// The trails of small lights.
    Streak,
    /// The trail at one pixel.
    StreakAt {
        /// From the left.
        x: u32,
        /// From the first row.
        y: u32,
    },
    /// Stars or beads.
    Stars,
    /// The Moffat shape that fits the stars.
    Moffat,
    /// The Gaussian that fits the edges.
    Gaussian,
    /// The disk that fits the picture.
    Disk,
    /// The straight line that fits the picture.
    Motion,
    /// A Gaussian that widens towards the corners, with any coloured fringes.
    Lens,
    /// A shake in which the camera also turned about its axis.
    Turning,
}

impl Finder {
    /// The forms that parse.
    pub const FORMS: &str = "auto, blind, streak, streak:X,Y, stars, moffat, gaussian, disk (or defocus), motion, lens or turning";
}

impl FromStr for Finder {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_lowercase();
        let words = Vec::from_iter(lower.split([':', ',']).map(str::trim));
        let unknown = || Error::Input(format!("{text:?} is no way to find a PSF; write {}", Self::FORMS));
        let pixel = |number: &str| number.parse().map_err(|_| unknown());
        Ok(match words[..] {
            ["auto"] => Self::Auto,
            ["blind"] => Self::Blind,
            ["streak"] => Self::Streak,
            ["streak", x, y] => Self::StreakAt { x: pixel(x)?, y: pixel(y)? },
            ["stars"] => Self::Stars,
            ["moffat"] => Self::Moffat,
            ["gaussian"] => Self::Gaussian,
            ["disk" | "defocus"] => Self::Disk,
            ["motion"] => Self::Motion,
            ["lens"] => Self::Lens,
            ["turning"] => Self::Turning,
            _ => return Err(unknown()),
        })
    }
}
