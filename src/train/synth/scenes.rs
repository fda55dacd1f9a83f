//! Sharp scenes: crops of the pictures, and what everyday photos lack.

use super::{Dice, soften};
use crate::graph::Tensor;

/// Squares of this side from the pool's patches, flipped and turned, some with their colours rotated.
pub fn crops<'g>(dice: &Dice<'g>, pool: Tensor<'g>, side: u32) -> Tensor<'g> {
    let (slots, slack) = (pool.shape().batch as f32, (pool.shape().width - side + 1) as f32);
    let [a, b] = [2, 3].map(|axis| {
        let steps = dice.graph.index(axis, side);
        dice.uniform(0.0, slack).floor() + dice.chance(0.5).select((side - 1) as f32 - steps, steps)
    });
    let turned = dice.chance(0.5);
    let x = pool.gather([dice.uniform(0.0, slots), turned.select(b, a), turned.select(a, b)]);
    dice.chance(0.15).select(Tensor::join(&[2, 0, 1].map(|channel| x.channel(channel))), x)
}

/// Mostly the photo as it is; else a smoother one, a star field or fluorescent filaments.
pub fn varied<'g>(dice: &Dice<'g>, photo: Tensor<'g>) -> Tensor<'g> {
    let others = [
        (0.06, soften(photo, dice.uniform(0.6, 1.0))),
        (0.05, stars(dice, photo)),
        (0.025, filaments(dice, photo)),
    ];
    dice.pick(photo, &others)
}

/// Points with a steep brightness law, over a faint nebula.
fn stars<'g>(dice: &Dice<'g>, photo: Tensor<'g>) -> Tensor<'g> {
    let side = photo.shape().width;
    let present = dice.field([1, side, side]).less(dice.log_uniform(3e-4, 2e-2));
    let flux =
        present * 0.15 / dice.field([1, side, side]).max(1e-3) * (0.25 * dice.normal([3, side, side])).exp();
    let nebula = soften(photo.pow(2.2), dice.uniform(0.5, 3.0)) * dice.log_uniform(0.02, 0.6);
    nebula + dice.uniform(0.0, 0.1) + soften(flux, dice.uniform(0.5, 1.0))
}

/// Thin bright curves on a dark ground: the zeros of three smooth random fields.
fn filaments<'g>(dice: &Dice<'g>, photo: Tensor<'g>) -> Tensor<'g> {
    let side = photo.shape().width;
    let ground = soften(photo, dice.uniform(1.0, 4.0));
    let fields = soften(dice.normal([3, side, side]), dice.uniform(5.6, 10.0));
    let [down, across] =
        [(1, 0), (0, 1)].map(|(v, h)| (fields.neighbour(v, h) - fields.neighbour(-v, -h)) / 2.0);
    let squared_distance = fields.square() / (down.square() + across.square() + 1e-18);
    let curves = (-1.0 * squared_distance / (0.7 + 1.3 * dice.field([3, 1, 1])).square()).exp();
    let coloured = |field| curves.channel(field) * dice.uniform(0.0, 1.0) * dice.field([3, 1, 1]);
    (coloured(0) + coloured(1) + coloured(2) + 0.2) * ground.square() + dice.uniform(0.0, 0.05)
}

/// A few small lamps, far brighter than white.
pub fn lamps<'g>(dice: &Dice<'g>, side: u32) -> Tensor<'g> {
    let points = soften(dice.field([1, side, side]).less(1.5e-4), dice.uniform(0.5, 1.5));
    points * dice.log_uniform(5.0, 100.0) * (0.3 * dice.normal([3, 1, 1])).exp()
}
