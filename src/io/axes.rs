//! What the axes of a bare array mean.

use std::str::FromStr;

use super::Picture;
use super::picture::{Channel, Layer};
use crate::error::ensure;
use crate::{Error, Result};

/// The order of an array's axes, such as `CYX`: rows `Y`, columns `X`, the samples `S` of an RGB
/// pixel, and time `T`, depth `Z` and channels `C`, whose planes are pages.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Axes(String);

impl FromStr for Axes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let letters = text.trim().to_uppercase();
        let is_once = |letter: char| letters.matches(letter).count() == 1;
        ensure!(
            letters.chars().all(|letter| "TZCYXS".contains(letter) && is_once(letter))
                && "YX".chars().all(is_once),
            "give Y, X, and any of T, Z, C and S once each, in the array's order, such as CYX"
        );
        Ok(Self(letters))
    }
}

impl std::fmt::Display for Axes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.0)
    }
}

impl Axes {
    /// Those of an array that is plainly one image.
    pub(super) fn guess(shape: &[u64]) -> Result<Self> {
        const FEW_CHANNELS: u64 = 16;
        match *shape {
            [_, _] => "YX".parse(),
            [height, width, channels]
                if channels <= FEW_CHANNELS || channels < height.min(width) || height == width =>
            {
                "YXS".parse()
            }
            [] | [_] => {
                Err(Error::Input(format!("its shape is {shape:?}, but an image is [H, W] or [H, W, C]")))
            }
            _ => Err(Error::UnnamedAxes(format!(
                "its shape is {shape:?}, which does not look like [H, W, C]; put the channels last, \
                 or name its axes, such as CYX"
            ))),
        }
    }

    /// Whether one of them is Z.
    pub fn has_depth(&self) -> bool {
        self.position('Z').is_some()
    }

    /// Says what the pages are, of a file that is no bare array. That gives no lengths, so there can
    /// be only one axis of pages. Channels that the file states stay apart, and so do its z-stacks.
    pub(super) fn label(&self, pages: &mut [Picture]) -> Result<()> {
        let kind = self.0.strip_suffix("YXS").or(self.0.strip_suffix("YX"));
        ensure!(
            matches!(kind, Some("Z" | "T" | "C")),
            "only an NPY array can have the axes {self}; for this file give ZYX, TYX, CYX or none"
        );
        let count = pages.len() as u32;
        for (index, page) in (0..).zip(pages).filter(|_| count > 1) {
            let named =
                if kind == Some("C") { Channel { index, count } } else { Channel { index: 0, count: 1 } };
            page.channel = page.channel.filter(|stated| stated.count > 1).or(Some(named));
            page.layer = match (kind, page.layer) {
                (Some("Z"), Layer::Slice(stated)) => Layer::Slice(stated),
                (Some("Z"), _) => Layer::Slice(index),
                _ => Layer::Other,
            };
        }
        Ok(())
    }

    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    pub(super) fn position(&self, letter: char) -> Option<usize> {
        self.0.find(letter)
    }

    /// The axes whose planes are pages, the slowest first.
    pub(super) fn of_pages(&self) -> Vec<usize> {
        self.0.match_indices(['T', 'Z', 'C']).map(|(axis, _)| axis).collect()
    }

    /// Those, and then the rows, the columns and any samples.
    pub(super) fn as_pages_lie(&self) -> Vec<usize> {
        self.of_pages().into_iter().chain("YXS".chars().filter_map(|letter| self.position(letter))).collect()
    }
}
