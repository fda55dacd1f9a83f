//! The settings of a restoration. The command's flags, and the types for Python and TypeScript, are
//! derived from them.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::engine::Context;
use crate::error::{Error, Result, ensure};
use crate::method::Method;
use crate::methods::Algorithm;
use crate::models::Weights;
use crate::program::Precision;

/// What lies beyond the image's edges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum Boundary {
    /// More of the scene, as for any real frame.
    #[default]
    Open,
    /// The opposite edge, as in simulations.
    Periodic,
}

/// How far the image can be trusted to be a scene, blurred by the PSF, plus noise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum Fidelity {
    /// Rough if the image or the PSF is an 8-bit picture, or the noise has been smoothed.
    #[default]
    Auto,
    /// Linear data and a measured or simulated PSF.
    Exact,
    /// A camera's processed photo, or an estimated PSF.
    Rough,
}

/// What was blurred, in an image that may have a display's tone curve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum Light {
    /// `unified` finds it from an 8-bit picture. Otherwise the stored values.
    #[default]
    Auto,
    /// The values as they are.
    Stored,
    /// For 8 and 16 bits, the light under sRGB's curve. Floats are linear.
    Linear,
}

/// The level at which the sensor clips.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum White {
    /// Found from the image.
    #[default]
    Auto,
    /// Nothing is clipped.
    None,
    /// This level, in the image's units.
    #[serde(untagged)]
    Level(f32),
}

impl FromStr for White {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "none" => Ok(Self::None),
            level => level
                .parse()
                .map(Self::Level)
                .map_err(|_| Error::Input("give a number, `none` or `auto`".into())),
        }
    }
}

/// How to restore. The defaults find everything from the image; levels are in the image's units.
///
/// ```
/// let mut options = unsmear::Options::default();
/// options.method = unsmear::Method::Tv;
/// options.noise = Some(2.0);
/// ```
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(about = None, long_about = None))]
#[non_exhaustive]
pub struct Options {
    /// The way to restore.
    #[cfg_attr(feature = "cli", arg(long, value_enum, ignore_case = true, default_value_t))]
    pub method: Method,
    /// The deviation of the Gaussian noise. With neither this nor the gain, both are estimated;
    /// with one, the other kind of noise is absent.
    #[cfg_attr(feature = "cli", arg(long, value_name = "SIGMA"))]
    pub noise: Option<f32>,
    /// Photons per unit: the noise's variance is value / gain + sigma².
    #[cfg_attr(feature = "cli", arg(long, value_name = "PHOTONS"))]
    pub gain: Option<f32>,
    /// Where the sensor clips: a level, `none` or `auto`.
    #[cfg_attr(feature = "cli", arg(long, value_name = "LEVEL", default_value = "auto"))]
    pub white: White,
    /// The value of no light; by default the file's, or else 0.
    #[cfg_attr(feature = "cli", arg(long, value_name = "LEVEL"))]
    pub black: Option<f32>,
    /// What lies beyond the image's edges.
    #[cfg_attr(feature = "cli", arg(long, value_enum, ignore_case = true, default_value_t))]
    pub boundary: Boundary,
    /// Whether the image and the PSF are exact or rough.
    #[cfg_attr(feature = "cli", arg(long, value_enum, ignore_case = true, default_value_t))]
    pub fidelity: Fidelity,
    /// Whether a photo's stored values were blurred, or the linear light behind them.
    #[cfg_attr(feature = "cli", arg(long, value_enum, ignore_case = true, default_value_t))]
    pub light: Light,
    /// Run the plain method on stars or beads too, rather than the form that keeps them from ringing.
    #[cfg_attr(feature = "cli", arg(long))]
    pub single_layer: bool,
    /// How much of the restoration to apply: 0 gives the input, and 1 the whole.
    #[cfg_attr(feature = "cli", arg(long, value_name = "A", default_value_t = 1.0))]
    pub amount: f32,
    /// Less than 1 is gentler, more is crisper and noisier.
    #[cfg_attr(feature = "cli", arg(long, value_name = "S", default_value_t = 1.0))]
    pub strength: f32,
    /// For tv and wiener: the weight of smoothness, in place of the automatic one.
    #[cfg_attr(feature = "cli", arg(long, value_name = "WEIGHT"))]
    pub lambda: Option<f32>,
    /// For tv and richardson-lucy: how many iterations. For wiener: the most steps to fill in the
    /// borders and clipped pixels.
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub iterations: Option<u32>,
    /// A network's weights, in place of the built-in ones.
    #[cfg_attr(feature = "cli", arg(skip))]
    #[serde(skip)]
    pub weights: Option<Weights>,
    /// The bytes of working memory to stay within; a larger job goes in tiles. By default 2GiB on a
    /// discrete GPU, 1GiB on another, and 896MiB on the CPU.
    #[cfg_attr(feature = "cli", arg(long, value_name = "SIZE", value_parser = crate::program::parse_bytes))]
    pub memory: Option<u64>,
    /// The arithmetic of the networks' convolution layers.
    #[cfg_attr(feature = "cli", arg(long, value_enum, ignore_case = true, default_value_t))]
    pub precision: Precision,
    /// Also give a map of how far the method trusted each sample.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub confidence: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            method: Method::default(),
            noise: None,
            gain: None,
            white: White::default(),
            black: None,
            boundary: Boundary::default(),
            fidelity: Fidelity::default(),
            light: Light::default(),
            single_layer: false,
            amount: 1.0,
            strength: 1.0,
            lambda: None,
            iterations: None,
            weights: None,
            memory: None,
            precision: Precision::default(),
            confidence: false,
        }
    }
}

impl Options {
    /// The weights that were given, or else the built-in ones.
    pub(super) fn network(&self) -> Option<Weights> {
        self.weights.clone().or_else(|| Weights::built_in(self.method))
    }

    /// The iterations that a plan must have room for.
    pub(super) fn most_iterations(&self, algorithm: &Algorithm) -> u32 {
        self.iterations.or(algorithm.iterations.map(|[automatic, _]| automatic)).unwrap_or(0)
    }

    pub(super) fn budget(&self, context: &Context) -> u64 {
        self.memory.unwrap_or(context.target(self.precision).default_budget())
    }

    /// Whether the method has a tone curve in its model. Any other is given linear light, if that is asked for.
    pub(super) fn models_tone(&self) -> bool {
        self.method.algorithm().follows_tone && self.light != Light::Stored
    }

    /// The options as they apply to a volume, which the default leaves to Richardson-Lucy.
    ///
    /// # Errors
    ///
    /// Fails if they ask for a network, which is 2-D.
    pub fn for_volumes(&self) -> Result<Self> {
        let method = self.method;
        ensure!(
            !method.is_paper_network() && self.weights.is_none(),
            "{method} is a 2-D network; for a z-stack choose richardson-lucy, tv or wiener"
        );
        ensure!(self.light != Light::Linear, "a z-stack is taken to be linear; leave the light at auto");
        Ok(Self { method: method.algorithm().for_volumes().method, ..self.clone() })
    }

    /// Checks that each setting is in range and means something to the method.
    ///
    /// # Errors
    ///
    /// Names the first that does not.
    pub fn validate(&self) -> Result<()> {
        let (method, black, strength) = (self.method, self.black.unwrap_or(0.0), self.strength);
        ensure!(method != Method::Finder, "the finder restores nothing; choose a method such as unified");
        ensure!(black.is_finite(), "the black level must be a number, not {black}");
        ensure!((0.01..=100.0).contains(&strength), "the strength must be from 0.01 to 100, not {strength}");
        ensure!((0.0..=1.0).contains(&self.amount), "the amount must be from 0 to 1, not {}", self.amount);
        if let Some(noise) = self.noise {
            ensure!(noise >= 0.0 && noise.is_finite(), "the noise must be 0 or more, not {noise}");
        }
        if let Some(gain) = self.gain {
            ensure!(gain > 0.0 && gain.is_finite(), "the gain must be above 0, not {gain}");
        }
        if let White::Level(white) = self.white {
            ensure!(
                white > black && white.is_finite(),
                "the white level must be above the black level, {black}, not {white}"
            );
        }
        if let Some(lambda) = self.lambda {
            ensure!(
                method.algorithm().has_lambda,
                "lambda is for tv and wiener; for {method}, set the strength"
            );
            ensure!((1e-12..=1e6).contains(&lambda), "lambda must be from 1e-12 to 1e6, not {lambda}");
        }
        if let Some(iterations) = self.iterations {
            let Some([_, most]) = method.algorithm().iterations else {
                return Err(Error::Input(format!(
                    "{method} has a fixed number of iterations; set the strength instead"
                )));
            };
            ensure!(
                (1..=most).contains(&iterations),
                "{method} takes from 1 to {most} iterations, not {iterations}"
            );
        }
        if let Some(owner) = self.weights.as_ref().map(Weights::method) {
            ensure!(
                owner == method,
                "these weights are for {owner}, but the method is {method}; choose {owner}, or other weights"
            );
        }
        Ok(())
    }
}
