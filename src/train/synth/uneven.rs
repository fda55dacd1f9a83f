//! Pictures that no one PSF explains, as few real ones are.

use std::f32::consts::PI;

use super::filters::{blur, rotated};
use super::{Dice, psfs};
use crate::estimate::network::normalized;
use crate::graph::Tensor;

/// The light under a blur that is `psf` only in places. Either it drifts across the frame, as when
/// a camera turns, or a part is nearer to focus, or even sharp.
pub fn blurred<'g>(dice: &Dice<'g>, light: Tensor<'g>, psf: Tensor<'g>, chosen: Tensor<'g>) -> Tensor<'g> {
    let side = light.shape().width;
    let drifts = dice.chance(0.5);
    let turned = normalized(psfs::warped(dice, psf, dice.uniform(0.03, 0.2))).settle();
    let milder = psfs::shrunk(psf, dice.uniform(-0.4, 0.85).relu());
    let [usual, other] = [psf, drifts.select(turned, milder)].map(|psf| blur(light, psf));

    let part = subject(dice, side, dice.uniform(0.12, 0.7), dice.log_uniform(2.0, side as f32));
    usual + chosen * drifts.select(ramp(dice, side), part) * (other - usual)
}

/// It rises from 0 to 1 across the crop, in any direction.
pub fn ramp<'g>(dice: &Dice<'g>, side: u32) -> Tensor<'g> {
    let [along, _] = places(dice, side);
    (0.5 + along).clamp(0.0, 1.0)
}

/// 1 within an ellipse, or now and then outside it. The radius is in crops, and the rim in pixels.
pub fn subject<'g>(dice: &Dice<'g>, side: u32, radius: Tensor<'g>, rim: Tensor<'g>) -> Tensor<'g> {
    let [along, across] = places(dice, side);
    let distance = (along.square() * dice.uniform(0.1, 1.0) + across.square()).sqrt();
    let inside = (0.5 + (radius - distance) * side as f32 / rim).clamp(0.0, 1.0);
    dice.chance(0.8).select(inside, 1.0 - inside)
}

/// Each pixel's place along two random axes from near the middle, in crops.
fn places<'g>(dice: &Dice<'g>, side: u32) -> [Tensor<'g>; 2] {
    let offsets = [2, 3].map(|axis| dice.graph.index(axis, side) / side as f32 - dice.uniform(0.35, 0.65));
    rotated(offsets, dice.uniform(0.0, 2.0 * PI))
}
