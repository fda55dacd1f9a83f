//! Patches of the pictures on the device, which batches are cropped from. A few are replaced
//! before each step, so that any number of pictures passes through a little memory. What the pool
//! holds depends only on the seed and the step, which lets a run resume exactly.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::Settings;
use super::pictures::Tile;
use crate::Result;
use crate::engine::{Plan, Storage};
use crate::graph::Shape;

/// Well within the least binding that WebGPU promises.
const MOST_BYTES: u32 = 64 << 20;

pub struct Pool<'a> {
    tiles: Vec<&'a Tile>,
    seed: u64,
    batch: u32,
    pub shape: Shape,
}

impl<'a> Pool<'a> {
    pub fn shape(settings: &Settings) -> Shape {
        let side = settings.crop + settings.crop / 4;
        Shape::new((8 * settings.batch).max(16).min(MOST_BYTES / (12 * side * side)), 3, side, side)
    }

    pub fn new(tiles: Vec<&'a Tile>, settings: &Settings, seed: u64) -> Self {
        Self { tiles, seed, batch: settings.batch, shape: Self::shape(settings) }
    }

    /// Each step and each patch has random numbers of its own.
    fn random(&self, purpose: u64, index: u64) -> ChaCha8Rng {
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        random.set_stream(2 * index + purpose);
        random
    }

    /// Makes the pool that of `step`, from that of the step before unless it `is_new`. Returns the
    /// step's key: two whole numbers that f32 holds.
    pub async fn prepare(&self, plan: &Plan, storage: Storage, step: u64, is_new: bool) -> Result<[f32; 2]> {
        let slots = u64::from(self.shape.batch);
        let fresh = u64::from(self.batch.div_ceil(4)).min(slots);
        let end = slots + step * fresh;
        for index in end - if is_new { slots } else { fresh }..end {
            let patch = self.patch(index);
            plan.write_runs(storage, index % slots * patch.len() as u64, &[&patch]).await?;
        }
        let mut random = self.random(0, step);
        Ok([(); 2].map(|()| random.random_range(0..1 << 24) as f32))
    }

    /// Three planes. A picture that is smaller than the patch is mirrored.
    fn patch(&self, index: u64) -> Vec<f32> {
        let (mut random, side) = (self.random(1, index), self.shape.width);
        let Tile { size, samples, .. } = self.tiles[random.random_range(0..self.tiles.len() as u32) as usize];
        let [rows, columns] = [size.height, size.width].map(|len| {
            let start = random.random_range(0..=len.saturating_sub(side));
            Vec::from_iter((start..start + side).map(|at| at.min(2 * len - 1 - at)))
        });
        let mut patch = Vec::with_capacity((3 * side * side) as usize);
        for (channel, y) in (0..3).flat_map(|channel| rows.iter().map(move |y| (channel % size.channels, y)))
        {
            patch.extend(
                columns
                    .iter()
                    .map(|x| samples[((y * size.width + x) * size.channels + channel) as usize].to_f32()),
            );
        }
        patch
    }
}
