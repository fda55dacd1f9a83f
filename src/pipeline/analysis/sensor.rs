//! The noise in the image's own units, as options, headers and reports have it.

use serde::{Deserialize, Serialize};

use crate::image::Encoding;
use crate::pipeline::options::Options;
use crate::pipeline::settings::Settings;

/// Where the noise and gain came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum NoiseSource {
    /// The options.
    Given,
    /// The image's [`Encoding`](crate::Encoding), which agreed with the measurement.
    Header,
    /// The measurement.
    Estimated,
}

/// The noise's variance is `(value - black) / gain + sigma²`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Noise {
    pub gain: Option<f32>,
    pub sigma: f32,
    pub black: f32,
    pub source: NoiseSource,
}

impl Noise {
    pub fn given(options: &Options, black: f32) -> Option<Self> {
        let noise = Self {
            gain: options.gain,
            sigma: options.noise.unwrap_or(0.0),
            black,
            source: NoiseSource::Given,
        };
        options.gain.or(options.noise).map(|_| noise)
    }

    pub fn stated(encoding: &Encoding, black: f32) -> Option<Self> {
        let sigma = encoding.read_noise.unwrap_or(0.0);
        encoding.gain.map(|gain| Self { gain: Some(gain), sigma, black, source: NoiseSource::Header })
    }

    /// What a survey has measured.
    pub fn of(settings: &Settings<f32>) -> Self {
        Self {
            gain: Some(1.0 / (settings.shot * settings.range)).filter(|gain| gain.is_finite()),
            sigma: settings.read * settings.range,
            black: settings.zero,
            source: NoiseSource::Estimated,
        }
    }

    /// Headers go stale when frames are stacked or scaled, and some cameras' GAIN is a dial's setting.
    pub fn agrees_with(self, measured: &Settings<f32>) -> bool {
        let variance = |set: &Settings<f32>| set.shot * set.mean.max(0.0) + set.read * set.read;
        (0.7..1.4).contains(&(variance(&self.put_into(*measured)) / variance(measured)))
    }

    pub fn put_into(self, settings: Settings<f32>) -> Settings<f32> {
        let Settings { zero, range, .. } = settings;
        let shot = self.gain.map_or(0.0, |gain| 1.0 / (gain * range));
        let at_zero = (self.sigma / range).powi(2) + shot * (zero - self.black) / range;
        Settings { shot, read: at_zero.max(0.0).sqrt(), ..settings }
    }
}
