//! Print in no alphabet: rows of letters made of stems, bowls, bars and slashes.

use std::f32::consts::PI;

use super::{Dice, patch, turned};
use crate::graph::Tensor;

/// The letters repeat after this many rows and columns.
const LETTERS: u32 = 32;

/// Text on plain paper, or on a sign in the photo.
pub fn page<'g>(dice: &Dice<'g>, photo: Tensor<'g>) -> Tensor<'g> {
    let side = photo.shape().width;
    let tint = || dice.log_uniform(0.02, 0.6) * dice.field([3, 1, 1]);
    let pale = dice.uniform(0.6, 1.0) * (1.0 - tint());
    let dark = dice.uniform(0.0, 0.2) + 0.5 * tint();
    let is_dark_on_pale = dice.chance(0.7);
    let paper = is_dark_on_pale.select(pale, dark);
    let ink = is_dark_on_pale.select(dark, pale);
    let print = paper + (ink - paper) * letters(dice, side) * dice.chance(0.8).max(patch(dice, side));
    dice.chance(0.6).max(patch(dice, side)).select(print, photo)
}

/// The share of each pixel that ink covers.
pub fn letters<'g>(dice: &Dice<'g>, side: u32) -> Tensor<'g> {
    let angle = dice.chance(0.7).select(dice.uniform(-0.1, 0.1), dice.uniform(-PI, PI));
    let [v, h] = turned(side, [(); 2].map(|()| dice.uniform(0.0, side as f32)), angle);
    let line_height = dice.log_uniform(12.0, 60.0);
    let pitch = line_height * dice.uniform(0.3, 0.5);
    let [row, column] = [v / line_height, h / pitch].map(Tensor::floor);
    let wrapped = |index: Tensor<'g>| index - LETTERS as f32 * (index / LETTERS as f32).floor();
    let image = dice.graph.index(0, v.shape().batch);
    let letter = dice.field([1, LETTERS, LETTERS]).gather([image, wrapped(row), wrapped(column)]);
    // Each digit of the letter's number decides on one of its parts.
    let has = |digit: i32, probability: f32| {
        let shifted = letter * 5f32.powi(digit);
        (shifted - shifted.floor()).less(probability)
    };

    // Distances are in pixels, from the middle of the letter's body.
    let y = v - (row + 0.5) * line_height;
    let x = h - (column + 0.5) * pitch;
    let half_height = 0.19 * line_height;
    let half_width = 0.31 * pitch;
    let beyond = |at: Tensor<'g>, half: Tensor<'g>| (at.abs() - half).relu();
    let length = |a: Tensor<'g>, b: Tensor<'g>| (a.square() + b.square()).sqrt();
    let ascent = has(1, 0.35) * 0.4 * half_height;
    let stem = length(x + half_width, beyond(y + ascent, half_height + ascent));
    let other_stem = length(x - half_width, beyond(y, half_height));
    let bar = length(y, beyond(x, half_width));
    let slash = length(x - y * half_width / half_height, beyond(y, half_height));
    let bowl = (length(y / half_height, x / half_width) - 1.0).abs() * (half_width * half_height).sqrt();
    let bowl = bowl + has(2, 0.5) * 4.0 * y.relu().min(x.relu());

    let parts = [(other_stem, 0.25), (bar, 0.25), (slash, 0.2), (bowl, 0.6)];
    let nearest = (4..).zip(parts).fold(has(3, 0.55).select(stem, 1e3), |nearest, (digit, (part, share))| {
        has(digit, share).select(nearest.min(part), nearest)
    });
    let half_stroke = line_height * dice.uniform(0.02, 0.06);
    let cover = (half_stroke - nearest) / dice.uniform(1.0, 1.8) + 0.5;
    (cover.clamp(0.0, 1.0) * has(0, 0.88)).settle()
}
