//! Colours of very unequal strength. Under one scale and one noise level, the strongest would drown
//! the others.

use super::overview::Overview;
use crate::image::plane::Plane;
use crate::methods::Units;
use crate::pipeline::options::Options;

// These are ratios between channels. They were chosen on the validation photos of BSDS500.
/// Up to this contrast, the weaker colours lose next to nothing.
const EVEN_ENOUGH: f32 = 2.0;
/// From this contrast on, they do better alone than unbalanced.
const BETTER_APART: f32 = 3.5;
/// Balanced colours share a noise level, so theirs must be about as close as this.
const LIKE_NOISE: f32 = 4.0;

pub enum Colours {
    /// Each with this share of the range.
    Together { shares: [f32; 3] },
    /// Each as a grey image, with its own settings.
    Apart,
}

impl Colours {
    pub const EVEN: Self = Self::Together { shares: [1.0; 3] };

    pub fn of(overview: &Overview, options: &Options) -> Self {
        // A camera has balanced a photo's colours, and its curve has evened their noise.
        if overview.size.channels != 3 || overview.encoding.processed {
            return Self::EVEN;
        }
        let contrasts = [0, 1, 2].map(|channel| overview.spreads[channel].variance().sqrt() as f32);
        if ratio(contrasts) <= EVEN_ENOUGH {
            return Self::EVEN;
        }
        let strongest = contrasts.into_iter().fold(0.0, f32::max);
        let shares = contrasts.map(|contrast| contrast / strongest);
        let noise = [0, 1, 2]
            .map(|channel| Plane::of_channel(&overview.mosaic, channel).noise() / shares[channel as usize]);
        // A given noise and a white level hold for the samples as they are.
        let can_balance = options.method.algorithm().units == Units::Any
            && options.noise.or(options.gain).is_none()
            && !overview.is_clipped(options);
        if can_balance && !contrasts.contains(&0.0) && ratio(noise) <= LIKE_NOISE {
            Self::Together { shares }
        } else if ratio(contrasts) > BETTER_APART {
            Self::Apart
        } else {
            Self::EVEN
        }
    }
}

/// The greatest over the least; 1 if they are all zero.
fn ratio([a, b, c]: [f32; 3]) -> f32 {
    (a.max(b).max(c) / a.min(b).min(c)).max(1.0)
}
