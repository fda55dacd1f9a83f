//! The sharp pictures to learn from, in host memory.

use std::collections::{BTreeMap, BTreeSet};

use half::f16;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::error::ensure;
use crate::image::statistics::quantile;
use crate::{Image, Result, Size};

/// Large pictures are cut into tiles of this side, which is more than any crop needs.
const TILE: u32 = 640;
/// Beyond this, a random choice of the tiles is kept.
const MOST_BYTES: usize = 1 << 30;
/// One picture in this many is kept for validation.
const HELD_BACK: usize = 10;

/// Sharp pictures. However many are added, they take at most 1 GiB.
#[derive(Default)]
pub struct Pictures {
    /// By random ranks.
    tiles: BTreeMap<u64, Tile>,
    count: usize,
    bytes: usize,
}

pub(super) struct Tile {
    picture: usize,
    pub size: Size,
    /// One or three channels, from 0 to 1.
    pub samples: Vec<f16>,
}

impl Pictures {
    /// Adds an image. An 8-bit photo keeps its levels; anything else is stretched from its least
    /// value to its 99.9th percentile. Channels that are not RGB count as grey pictures, and
    /// samples that are not finite as black.
    ///
    /// # Errors
    ///
    /// Fails if the image is of one colour.
    pub fn add(&mut self, image: &Image) -> Result<()> {
        let (black, white) = levels(image)?;
        let level = |v: f32| {
            f16::from_f32(if v.is_finite() { ((v - black) / (white - black)).clamp(0.0, 1.0) } else { 0.0 })
        };
        let Size { width, height, channels } = image.size();
        let starts =
            |len: u32| (0..len).step_by(TILE as usize).map(move |start| start.min(len.saturating_sub(TILE)));
        let mut ranks = ChaCha8Rng::seed_from_u64(self.count as u64);
        for (left, top) in starts(height).flat_map(|top| starts(width).map(move |left| (left, top))) {
            let part = image.crop(left, top, width.min(TILE), height.min(TILE))?;
            let kept = if channels == 3 { 3 } else { 1 };
            for first in 0..(channels / kept) as usize {
                let samples = part.samples()[first..].iter().step_by((channels / kept) as usize);
                let samples = Vec::from_iter(samples.copied().map(level));
                self.bytes += size_of_val(&samples[..]);
                let size = Size { channels: kept, ..part.size() };
                self.tiles.insert(ranks.random(), Tile { picture: self.count, size, samples });
            }
            while self.bytes > MOST_BYTES
                && let Some((_, tile)) = self.tiles.pop_last()
            {
                self.bytes -= size_of_val(&tile.samples[..]);
            }
        }
        self.count += 1;
        Ok(())
    }

    /// Those that a crop fits in: to train on, and to validate on.
    pub(super) fn split(&self, crop: u32) -> Result<([Vec<&Tile>; 2], Census)> {
        let side = |tile: &Tile| tile.size.width.min(tile.size.height);
        let (usable, small): (Vec<_>, Vec<_>) = self.tiles.values().partition(|tile| side(tile) >= crop);
        let pictures = |tiles: &[&Tile]| BTreeSet::from_iter(tiles.iter().map(|tile| tile.picture));
        let (all, too_small) = (pictures(&usable), pictures(&small).len());
        let largest = small.iter().map(|tile| side(tile)).max().unwrap_or(0);
        ensure!(
            all.len() >= 2 || too_small == 0,
            "{too_small} of {} pictures are smaller than the crop of {crop} pixels, the largest of them with a side \
             of {largest}; give larger pictures or a smaller crop",
            self.count
        );
        ensure!(
            all.len() >= 2,
            "training needs at least two pictures, since one is held back to validate on"
        );
        let held = BTreeSet::from_iter(all.iter().copied().step_by(HELD_BACK));
        let census = Census { training: all.len() - held.len(), validation: held.len(), too_small };
        let (validation, training) = usable.into_iter().partition(|tile| held.contains(&tile.picture));
        Ok(([training, validation], census))
    }

    /// Enough of the samples to tell these pictures from others.
    pub(super) fn sample(&self) -> impl Iterator<Item = f32> {
        self.tiles.values().flat_map(|tile| tile.samples.iter().step_by(97).map(|sample| sample.to_f32()))
    }
}

/// How many pictures serve each purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Census {
    /// Trained on.
    pub training: usize,
    /// Held back.
    pub validation: usize,
    /// Left out, since the crop does not fit in them.
    pub too_small: usize,
}

fn levels(image: &Image) -> Result<(f32, f32)> {
    let finite = || image.samples().iter().copied().filter(|sample| sample.is_finite());
    let (least, most) = finite().fold((f32::MAX, f32::MIN), |(least, most), v| (least.min(v), most.max(v)));
    ensure!(least < most, "it is of one colour, so there is nothing to learn from it");
    if let Some(full_scale) = image.encoding.full_scale.filter(|_| image.encoding.processed) {
        return Ok((0.0, full_scale));
    }
    let bright = quantile(image.some_samples(), 0.999);
    Ok((least, if bright > least { bright } else { most }))
}
