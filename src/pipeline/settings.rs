//! The numbers that change from run to run, so that one plan serves any image of its size.

use crate::psf::Psf;
use serde::{Deserialize, Serialize};

use super::options::Options;
use crate::graph::Tensor;

/// A struct of named numbers that travel between the host and a plan as the channels of one array.
macro_rules! numbers {
    ($(#[$struct_doc:meta])* $Name:ident { $($(#[$doc:meta])* $name:ident),* $(,)? }) => {
        $(#[$struct_doc])*
        pub struct $Name<T> { $($(#[$doc])* pub $name: T),* }

        impl<T> $Name<T> {
            pub fn into_vec(self) -> Vec<T> {
                vec![$(self.$name),*]
            }

            pub fn from_values(values: impl IntoIterator<Item = T>) -> Self {
                let mut values = values.into_iter();
                Self { $($name: values.next().expect("a value for each")),* }
            }
        }
    };
}
pub(super) use numbers;

numbers! {
    /// Numbers on the host, and tensors in the graph. All but the first two are in the methods' units.
    #[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
    Settings {
        /// The level that the methods see as 0, and the span above it that they see as 1.
        zero, range,
        /// The share of that span that each colour has.
        red_share, green_share, blue_share,
        /// 1 if zeros are no data.
        has_padding,
        /// As in `Observation`.
        inverse_white, shot, read, rough,
        /// The tone curve's.
        exponent, toe,
        /// As in `Controls`.
        lift, ceiling, sky, steepness,
        /// How much of the result is that for a field of points.
        field_share,
        /// For a volume, as in `Observation`.
        slice_weight,
        /// The mean square of the coarse detail, noise included, and what a scene with a mean
        /// squared gradient of 1 would add to it.
        activity, activity_gain,
        /// Of all channels.
        mean,
        /// The whole image's moments. Grey has the same mean thrice.
        red_mean, green_mean, blue_mean, variance,
        /// 1 if a survey may change the noise, the roughness and the exponent.
        estimates_noise, may_be_rough, seeks_curve,
        /// The options. The last two are 0 unless they were given.
        strength, amount, lambda, iterations,
    }
}

pub const COUNT: u32 = (size_of::<Settings<f32>>() / size_of::<f32>()) as u32;

impl Settings<f32> {
    pub fn with_options(self, options: &Options, psf: &Psf) -> Self {
        Self {
            strength: options.strength,
            amount: options.amount * psf.trust(),
            lambda: options.lambda.unwrap_or(0.0),
            iterations: options.iterations.unwrap_or(0) as f32,
            ..self
        }
    }

    pub fn with_padding(self, has_padding: bool) -> Self {
        Self { has_padding: has_padding.into(), ..self }
    }
}

impl<'g> Settings<Tensor<'g>> {
    pub fn from_channels(scalars: Tensor<'g>) -> Self {
        Self::from_values((0..COUNT).map(|index| scalars.channel(index)))
    }

    /// 1 for each of the image's samples that is data.
    pub fn is_data(&self, samples: Tensor<'g>) -> Tensor<'g> {
        samples.is_finite().select(self.has_padding.select(samples.abs().greater(0.0), 1.0), 0.0)
    }

    /// The span of these channels that the methods see as 1.
    pub fn range_of(&self, samples: Tensor<'g>) -> Tensor<'g> {
        match samples.shape().channels {
            3 => self.range * Tensor::join(&[self.red_share, self.green_share, self.blue_share]),
            _ => self.range,
        }
    }

    /// The image's samples in the methods' units.
    pub fn scaled(&self, samples: Tensor<'g>) -> Tensor<'g> {
        (samples - self.zero) / self.range_of(samples)
    }
}
