//! Where to restore: a picture from a file, and the strokes of a brush over it.

use std::ops::Range;
use std::rc::Rc;

use serde::Deserialize;
use unsmear::io::{Document, Picture};
use unsmear::{Error, Image, Result, Size};

use crate::File;
use crate::screen::Screen;

/// The share of a brush's radius over which it fades, so that a stroke leaves no seam.
const FEATHER: f32 = 0.3;

#[derive(Clone, PartialEq, Deserialize)]
pub struct Stroke {
    pub path: Vec<[f32; 2]>,
    pub radius: f32,
    /// Otherwise it keeps the picture as it was.
    pub restores: bool,
}

#[derive(Clone, Default, PartialEq)]
pub struct Mask {
    pub file: Option<Rc<File>>,
    pub strokes: Vec<Rc<Stroke>>,
}

/// A mask with its pixels.
#[derive(Default)]
pub struct Painted {
    pub mask: Mask,
    /// Its rows lie as the page's do. With none, all of the page is restored.
    pub shares: Option<Image>,
}

impl Painted {
    /// Paints only what is new, where it can. A file that cannot be used changes nothing.
    pub fn update(&mut self, mask: &Mask, page: &Picture, screen: &Screen) -> Result<()> {
        let is_continued = mask.file == self.mask.file && mask.strokes.starts_with(&self.mask.strokes);
        if !is_continued {
            let shares = mask.file.as_ref().map(|file| read(file, page)).transpose()?;
            *self = Self { mask: Mask::default(), shares };
        }
        for stroke in &mask.strokes[self.mask.strokes.len()..] {
            // The first stroke must show, so it begins on its opposite.
            let mut shares = self.shares.take().map_or_else(|| even(page, !stroke.restores), Ok)?;
            stroke.paint(&mut shares, screen);
            self.shares = Some(shares);
        }
        self.mask = mask.clone();
        Ok(())
    }
}

fn read(File { name, bytes }: &File, page: &Picture) -> Result<Image> {
    let shares = Document::decode_file(name, bytes)?.pages[0].mask_for(page);
    shares.map_err(|error| Error::Input(format!("cannot use {name:?} as a mask: {error}")))
}

fn even(page: &Picture, is_restored: bool) -> Result<Image> {
    let size = Size { channels: 1, ..page.image.size() };
    Image::new(size, vec![is_restored.into(); size.samples()?])
}

impl Stroke {
    fn paint(&self, shares: &mut Image, screen: &Screen) {
        let Size { width, height, .. } = shares.size();
        let radius = self.radius.max(1.0);
        // The last point is joined to itself, so that a click leaves a dot.
        let ends = self.path.iter().skip(1).chain(self.path.last());
        for (&from, &to) in self.path.iter().zip(ends) {
            for y in reach([from[1], to[1]], radius, height) {
                let row = &mut shares.samples_mut()[(screen.flipped(y, 1) * width) as usize..];
                for x in reach([from[0], to[0]], radius, width) {
                    let gap = distance([x as f32 + 0.5, y as f32 + 0.5], from, to);
                    let cover = ((radius - gap) / (FEATHER * radius)).clamp(0.0, 1.0);
                    let share = &mut row[x as usize];
                    *share = if self.restores { share.max(cover) } else { share.min(1.0 - cover) };
                }
            }
        }
    }
}

/// The pixels along one axis that lie within a radius of a segment.
fn reach([from, to]: [f32; 2], radius: f32, len: u32) -> Range<u32> {
    let first = (from.min(to) - radius) as u32;
    let end = (from.max(to) + radius).ceil() as u32;
    first..end.min(len)
}

/// From a point to a segment.
fn distance(point: [f32; 2], from: [f32; 2], to: [f32; 2]) -> f32 {
    let [x, y] = [0, 1].map(|axis| point[axis] - from[axis]);
    let [across, down] = [0, 1].map(|axis| to[axis] - from[axis]);
    let along = ((x * across + y * down) / (across * across + down * down).max(1e-6)).clamp(0.0, 1.0);
    ((x - along * across).powi(2) + (y - along * down).powi(2)).sqrt()
}
