//! Sharp scenes: crops of the pictures, and what everyday photos lack.

mod specimens;
mod text;

pub use specimens::specimen;

use super::Dice;
use super::filters::{blur, distances, rotated, soften};
use crate::graph::Tensor;

/// Crops of the pool's patches. Some are smoother, as a large photo is from pixel to pixel, and
/// some are pages or signs.
pub fn everyday<'g>(dice: &Dice<'g>, pool: Tensor<'g>, side: u32) -> Tensor<'g> {
    let is_enlarged = dice.chance(0.06);
    let crop = crops(dice, pool, side, 1.0 + is_enlarged);
    let width = is_enlarged.select(dice.uniform(0.8, 1.3), dice.uniform(0.5, 1.0));
    let photo = is_enlarged.max(dice.chance(0.05)).select(soften(crop, width), crop);
    dice.chance(0.04).select(text::page(dice, photo), photo).settle()
}

/// The same with none that is smoother, for a network that is to find any blur.
pub fn sharp<'g>(dice: &Dice<'g>, pool: Tensor<'g>, side: u32) -> Tensor<'g> {
    let photo = crops(dice, pool, side, dice.number(1.0));
    dice.chance(0.05).select(text::page(dice, photo), photo).settle()
}

/// Squares of this side from the pool's patches, flipped and turned, some with their colours rotated.
fn crops<'g>(dice: &Dice<'g>, pool: Tensor<'g>, side: u32, zoom: Tensor<'g>) -> Tensor<'g> {
    let slots = pool.shape().batch as f32;
    let slack = (pool.shape().width - side + 1) as f32;
    let [a, b] = [2, 3].map(|axis| {
        let steps = dice.graph.index(axis, side);
        let steps = dice.chance(0.5).select((side - 1) as f32 - steps, steps);
        dice.uniform(0.0, slack).floor() + (steps + 0.5) / zoom
    });
    let turned = dice.chance(0.5);
    let x = pool.gather([dice.uniform(0.0, slots), turned.select(b, a), turned.select(a, b)]).settle();
    dice.chance(0.15).select(Tensor::join(&[2, 0, 1].map(|channel| x.channel(channel))), x)
}

/// The light of a few coloured lamps, or of a sign's letters, far brighter than white.
pub fn lights<'g>(dice: &Dice<'g>, side: u32) -> Tensor<'g> {
    let is_lamp = dice.field([1, side, side]).less(dice.log_uniform(3e-5, 6e-4));
    let colours = (dice.uniform(0.1, 1.0) * dice.normal([3, side, side])).exp();
    let radius = dice.log_uniform(0.7, 6.0);
    let flux = is_lamp * colours * dice.log_uniform(3.0, 60.0) * radius.square();
    let lamps = blur(flux, disc(radius, side)).relu();
    let sign = text::letters(dice, side) * patch(dice, side) * dice.log_uniform(0.7, 12.0);
    dice.chance(0.3).select(sign * dice.field([3, 1, 1]), lamps)
}

/// A disc with a soft rim, as taps that sum to 1.
fn disc<'g>(radius: Tensor<'g>, side: u32) -> Tensor<'g> {
    let taps = (radius + 0.5 - distances(radius.graph(), side)).clamp(0.0, 1.0);
    taps / taps.sum()
}

/// 1 within a random rectangle.
fn patch<'g>(dice: &Dice<'g>, side: u32) -> Tensor<'g> {
    let [rows, columns] = [2, 3].map(|axis| {
        let place = dice.graph.index(axis, side) / side as f32;
        (place - dice.uniform(0.2, 0.8)).abs().less(dice.uniform(0.08, 0.35))
    });
    rows * columns
}

/// Each pixel's place along two axes, which are turned by `angle` about `centre`.
fn turned<'g>(side: u32, centre: [Tensor<'g>; 2], angle: Tensor<'g>) -> [Tensor<'g>; 2] {
    let [v, h] = [0, 1].map(|axis| angle.graph().index(2 + axis, side) - centre[axis]);
    rotated([v, h], angle)
}
