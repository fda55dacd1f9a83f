//! What an image's values say of it as a whole: its range, where it clips, whether it is rough.

use super::overview::Overview;
use crate::image::Encoding;
use crate::image::plane::Plane;
use crate::image::statistics::{Spread, quantile};
use crate::methods::Units;
use crate::physics::tone::{SRGB_EXPONENT, SRGB_TOE};
use crate::pipeline::options::{Fidelity, Light, Options};
use crate::pipeline::settings::Settings;
use crate::psf::Psf;

// A camera smooths its noise, which then measures low, and a rough PSF's errors act as noise too.
// These are the least noise of a rough image, as shares of its range.
/// With lossy compression or an estimated PSF.
const VERY_ROUGH_NOISE: f32 = 0.008;
/// With neither.
const ROUGH_NOISE: f32 = 0.003;

pub struct Levels {
    /// Their noise is the least to believe an estimate of.
    pub settings: Settings<f32>,
    pub black: f32,
    pub white: Option<f32>,
}

impl Levels {
    /// `shares` are those of the range that each colour has.
    pub fn of(overview: &Overview, shares: [f32; 3], psf: &Psf, options: &Options) -> Self {
        let encoding = overview.encoding;
        let (least, most) = overview.span();
        let black = options.black.or(overview.black()).unwrap_or(0.0);
        let white = overview.white(options).filter(|&white| white > black);
        let [zero, range] = zero_and_range(overview, black, white, options);

        let moments_of = |(spread, &share): (&Spread, &f32)| {
            let range = f64::from(range * share);
            [(spread.mean - f64::from(zero)) / range, spread.variance() / (range * range)]
                .map(|moment| moment as f32)
        };
        let moments = Vec::from_iter(overview.spreads.iter().zip(&shares).map(moments_of));
        let [mean, variance] =
            [0, 1].map(|index| moments.iter().map(|both| both[index]).sum::<f32>() / moments.len() as f32);

        let is_rough = match options.fidelity {
            Fidelity::Auto => encoding.processed || encoding.demosaiced || psf.rough,
            fidelity => fidelity == Fidelity::Rough,
        };
        let photo_white = encoding.full_scale.filter(|_| encoding.processed);
        let step = photo_white.map_or(encoding.rounded.into(), |white| white / 255.0);
        let rounding = step / 12f32.sqrt() / range;
        // Linear data can be mostly dark, so there the picture's own contrast sets the scale.
        let scale = photo_white.map_or((4.0 * variance.sqrt()).min(1.0), |white| white / range);
        let share = if encoding.compressed || psf.rough { VERY_ROUGH_NOISE } else { ROUGH_NOISE };
        let roughness =
            if is_rough { scale * (share + options.method.algorithm().rough_allowance) } else { 0.0 };

        let is_clipped = white.is_some_and(|white| most - zero > 0.96 * (white - zero));
        // A weak colour that has been lifted may pass white without being clipped.
        let clips_at = white.filter(|&white| white > zero && shares == [1.0; 3]);
        let is_curved = match options.light {
            _ if !options.models_tone() => false,
            Light::Linear => encoding.full_scale.is_some(),
            // Instruments save 8 bits too, but seldom with loss.
            _ => encoding.processed && encoding.compressed || encoding.has_known_curve(),
        };
        let [red_mean, green_mean, blue_mean] = [0, 1, 2].map(|channel| moments[channel % moments.len()][0]);
        let [red_share, green_share, blue_share] = shares;
        let settings = Settings {
            zero,
            range,
            red_share,
            green_share,
            blue_share,
            inverse_white: clips_at.map_or(0.0, |white| range / (white - zero)),
            read: rounding.max(roughness),
            rough: is_rough.into(),
            exponent: if is_curved { SRGB_EXPONENT } else { 1.0 },
            toe: SRGB_TOE * encoding.full_scale.unwrap_or(range) / range,
            seeks_curve: (options.models_tone()
                && options.light == Light::Auto
                && encoding.processed
                && !encoding.has_known_curve())
            .into(),
            lift: (zero - least).max(0.0) / range,
            ceiling: encoding.full_scale.filter(|_| !is_clipped).map_or(1e30, |top| (top - zero) / range),
            sky: mean,
            steepness: steepness(psf, encoding),
            activity: 1.0,
            activity_gain: 1.0,
            mean,
            red_mean,
            green_mean,
            blue_mean,
            variance,
            ..Settings::default()
        };
        Self { settings, black, white }
    }
}

/// The greatest ratio of a bright tap to two opposite neighbours, with room for a PSF that is too wide.
fn steepness(psf: &Psf, encoding: Encoding) -> f32 {
    const ROOM: f32 = 2.5;
    const ANY: f32 = 1e6;
    // A camera has mended its hot pixels, and has sharpened the rest. Volumes are not searched for any.
    if encoding.processed || psf.extent().depth > 1 {
        return ANY;
    }
    let of_cell = |cell: &Psf| {
        let side = cell.side() as usize + 2;
        let taps = cell.centred(side as u32);
        let peak = taps.iter().copied().fold(0.0, f32::max);
        let bright = (0..taps.len()).filter(|&at| taps[at] > peak / 2.0);
        let ratio = |at: usize, step: usize| 2.0 * taps[at] / (taps[at - step] + taps[at + step]).max(0.0);
        bright.flat_map(|at| [1, side - 1, side, side + 1].map(|step| ratio(at, step))).fold(1.0, f32::max)
    };
    (ROOM * psf.cells().iter().map(of_cell).fold(1.0, f32::max)).min(ANY)
}

/// The level that the methods see as 0, and the span above it that they see as 1.
fn zero_and_range(overview: &Overview, black: f32, white: Option<f32>, options: &Options) -> [f32; 2] {
    let (least, most) = overview.span();
    let is_on_pedestal =
        !overview.encoding.processed && options.black.is_none() && least - black > 4.0 * (most - least);
    let span = (most - black).max(black - least);
    // Floats of about 1 are taken to end there.
    let top = white.or(overview.encoding.full_scale).or((most <= 1.5 && least > -0.5).then_some(1.0));
    if let Some(nominal) = top.map(|top| top - black)
        && !is_on_pedestal
        && (nominal / 4.0..=4.0 * nominal).contains(&span)
    {
        return [black, nominal];
    }

    // Values that fill little of their nominal range get one of their own.
    let units = options.method.algorithm().units;
    let zero = if is_on_pedestal {
        least - (most - least) / 2.0
    } else if matches!(units, Units::Bounded | Units::Filled) {
        black.min(least)
    } else {
        black
    };
    let floor = zero.min(least);
    // Points need room to sharpen into.
    let range = if units == Units::Filled { snug_range(overview, floor) } else { 2.0 * (most - floor) };
    [zero, if range > 0.0 { range } else { 1.0 }]
}

/// A range that ends just above the bright areas, however far the noise reaches, but for any points
/// that stand above those.
fn snug_range(overview: &Overview, floor: f32) -> f32 {
    /// The highest sample of noise alone lies about this many deviations above its level.
    const NOISE_REACH: f32 = 6.0;
    let brightest_area = |channel| {
        let means = Plane::of_channel(&overview.mosaic, channel).halved().halved();
        quantile(means.values.into_iter().filter(|mean| mean.is_finite()).chain([floor]), 0.99)
    };
    let bright = (0..overview.mosaic.size().channels).map(brightest_area).fold(floor, f32::max);
    let points = overview.span().1 - NOISE_REACH * overview.mosaic.grain() - bright;
    1.1 * (bright - floor) + 2.0 * points.max(0.0)
}
