//! What telescopes and microscopes see, in linear light. The brightest parts are far above 1.

use std::f32::consts::PI;

use super::{Dice, blur, disc, soften, turned};
use crate::graph::Tensor;

/// Stars, beads or filaments on a faint ground, to which `photo` lends its texture.
pub fn specimen<'g>(dice: &Dice<'g>, photo: Tensor<'g>) -> Tensor<'g> {
    let side = photo.shape().width;
    let texture = soften(photo, dice.uniform(0.5, 4.0)).relu();
    let haze =
        dice.log_uniform(0.003, 0.2) + dice.chance(0.6) * dice.log_uniform(0.02, 0.6) * texture.square();
    let sky = stars(dice, side) + dice.chance(0.5) * galaxy(dice, side) * (0.4 + texture);
    haze + dice.pick(sky, &[(0.17, beads(dice, side)), (0.25, filaments(dice, texture))])
}

/// Points with a steep law of brightness.
fn stars<'g>(dice: &Dice<'g>, side: u32) -> Tensor<'g> {
    let present = dice.field([1, side, side]).less(dice.log_uniform(2e-4, 2e-2));
    let brightness = dice.field([1, side, side]).max(1e-4).pow(dice.uniform(-1.3, -0.7));
    let colour = (0.25 * dice.normal([3, side, side])).exp();
    let flux = present * (dice.log_uniform(0.1, 2.0) * brightness).min(1e4) * colour;
    soften(flux, dice.uniform(0.5, 1.0)).relu()
}

/// An ellipse with Sérsic's profile.
fn galaxy<'g>(dice: &Dice<'g>, side: u32) -> Tensor<'g> {
    let centre = [(); 2].map(|()| side as f32 * dice.uniform(0.25, 0.75));
    let [along, across] = turned(side, centre, dice.uniform(0.0, PI));
    let radius = (along.square() + (across * dice.log_uniform(1.0, 4.0)).square() + 0.5).sqrt();
    let index = dice.log_uniform(0.7, 4.0);
    let depth = 2.0 * index * (radius / dice.log_uniform(4.0, 40.0)).pow(1.0 / index);
    dice.log_uniform(0.3, 30.0) * (index - depth).exp()
}

/// Discs of one size, and much the same brightness.
fn beads<'g>(dice: &Dice<'g>, side: u32) -> Tensor<'g> {
    let radius = dice.log_uniform(0.7, 6.0);
    let present = dice.field([1, side, side]).less(dice.log_uniform(1e-3, 3e-2) / radius.square());
    let flux = present * (0.3 * dice.normal([3, side, side])).exp() * radius.square();
    blur(flux * dice.log_uniform(1.0, 100.0), disc(radius, side)).relu()
}

/// Thin bright curves: the zeros of three smooth random fields.
fn filaments<'g>(dice: &Dice<'g>, texture: Tensor<'g>) -> Tensor<'g> {
    let side = texture.shape().width;
    let fields = soften(dice.normal([3, side, side]), dice.uniform(5.6, 14.0));
    let [down, across] =
        [(1, 0), (0, 1)].map(|(v, h)| (fields.neighbour(v, h) - fields.neighbour(-v, -h)) / 2.0);
    let squared_distance = fields.square() / (down.square() + across.square() + 1e-18);
    let curves = (-1.0 * squared_distance / (0.7 + 1.3 * dice.field([3, 1, 1])).square()).exp();
    let coloured = |field| curves.channel(field) * dice.uniform(0.0, 1.0) * dice.field([3, 1, 1]);
    (coloured(0) + coloured(1) + coloured(2)) * (0.1 + texture.square()) * dice.log_uniform(1.0, 30.0)
}
