//! The curve between a photo's stored values and the light that the lens blurred.

use super::Operator;
use crate::graph::{Shape, Spectrum, Tensor};

/// With this exponent, and a toe of this share of white, the curve is sRGB's to within a level in 255.
pub const SRGB_EXPONENT: f32 = 2.55;
pub const SRGB_TOE: f32 = 0.1;

/// `light = (stored + toe)^exponent - toe^exponent`, mirrored below zero. An exponent of 1 changes nothing.
#[derive(Clone, Copy)]
pub struct ToneCurve<'g> {
    pub exponent: Tensor<'g>,
    /// It gives the curve a finite slope at black.
    pub toe: Tensor<'g>,
}

impl<'g> ToneCurve<'g> {
    /// For values that are 1 at white.
    pub fn new(exponent: Tensor<'g>) -> Self {
        Self { exponent, toe: exponent.graph().full(Shape::SCALAR, SRGB_TOE) }
    }

    pub fn to_light(self, stored: Tensor<'g>) -> Tensor<'g> {
        let light = (stored.abs() + self.toe).pow(self.exponent) - self.light_of_toe();
        self.if_curved(stored.select(light, -1.0 * light), stored)
    }

    pub fn to_stored(self, light: Tensor<'g>) -> Tensor<'g> {
        let stored = (light.abs() + self.light_of_toe()).pow(1.0 / self.exponent) - self.toe;
        self.if_curved(light.select(stored, -1.0 * stored), light)
    }

    /// How much more light a small step adds at `stored` than at `reference`.
    pub fn relative_slope(self, stored: Tensor<'g>, reference: Tensor<'g>) -> Tensor<'g> {
        ((stored.abs() + self.toe) / (reference.abs() + self.toe)).pow(self.exponent - 1.0)
    }

    fn light_of_toe(self) -> Tensor<'g> {
        self.toe.pow(self.exponent)
    }

    /// Linear data would lose its faintest digits to the toe.
    fn if_curved(self, curved: Tensor<'g>, straight: Tensor<'g>) -> Tensor<'g> {
        (self.exponent - 1.0).select(curved, straight)
    }
}

/// A blur all but erases some frequencies, and a curve that comes after it fills them again, in a
/// pattern that a rough restoration predicts. The exponent follows from how much of that pattern
/// is there, and stays as `expected` has it where the picture says little.
///
/// `y` holds patches as its channels, and `inside` is 1 where they were seen.
pub fn likely_exponent<'g>(
    y: Tensor<'g>,
    inside: Tensor<'g>,
    psf: Tensor<'g>,
    expected: ToneCurve<'g>,
) -> Tensor<'g> {
    /// The weights of smoothness in the rough restoration, and in the filter for what was erased.
    const CAUTION: [f32; 2] = [1e-2, 1e-3];
    /// The side of the square over which errors are averaged.
    const NEARBY: u32 = 11;
    /// The pixels at each edge of the canvas that are left out.
    const FADE: u32 = 16;
    /// The expectation weighs as much as this many pixels in which the pattern stands out.
    const DOUBT: f32 = 300.0;
    let graph = y.graph();
    let curve = ToneCurve { exponent: graph.full(Shape::SCALAR, SRGB_EXPONENT), ..expected };
    let spectrum = |taps: Tensor<'g>| Spectrum::of(taps.settle(), [y.shape().height, y.shape().width]);
    let blur = spectrum(psf);
    let difference = |sides| spectrum(graph.matrix(sides, |v, h| 1.0 - 2.0 * (v + h) as f32)).power();
    let roughness = difference([1, 2]) + difference([2, 1]);

    // Edges fade into a blurred copy, so that they do not ring where the canvas wraps round.
    let [rows, columns] = [2, 3].map(|axis| {
        let len = y.shape().axes()[axis];
        (graph.index(axis, len) - (len - 1) as f32 / 2.0).abs().less((len / 2 - FADE) as f32)
    });
    let inside = inside * rows * columns;
    let twice = Spectrum::real(blur.power());
    let depth = twice.filter(inside);
    let y = y + (1.0 - depth * inside) * (twice.filter(y) - y);
    let scene = blur.adjoint().scaled(1.0 / (blur.power() + CAUTION[0] * roughness)).filter(y).relu();
    let pattern = curve.to_stored(blur.filter(curve.to_light(scene))) - blur.filter(scene);
    let erased = Spectrum::real((1.0 - blur.power() / (blur.power() + CAUTION[1] * roughness)).square());
    let [found, pattern] = [y, pattern].map(|x| erased.filter(x));

    // Clipping fills those frequencies too.
    let nearby = spectrum(graph.matrix([NEARBY; 2], |_, _| 1.0 / (NEARBY * NEARBY) as f32));
    let is_spoilt = (y * SRGB_TOE / curve.toe).greater(0.97).max(depth.less(0.99));
    let usable = nearby.filter(is_spoilt).less(1e-3);
    let energy = nearby.filter(found.square()).relu();
    let weight = usable / (energy + usable.select(energy, -1.0).median() + 1e-12);
    let expected_share = (expected.exponent - 1.0) / (SRGB_EXPONENT - 1.0);
    let share = ((weight * pattern * found).sum() + DOUBT * expected_share)
        / ((weight * pattern.square()).sum() + DOUBT);
    // Noise in the prediction, and JPEG, hide up to half of the pattern.
    1.0 + (SRGB_EXPONENT - 1.0) * ((share - 0.1) / 0.3).clamp(0.0, 1.0)
}
