//! What a restoration tells of itself.

use serde::Serialize;

pub use super::analysis::NoiseSource;
use super::analysis::{Group, Kind};
use super::options::{Boundary, Fidelity, Light, Options};
use super::recording::{self, Figures};
use super::solver::Solver;
use crate::image::Image;
use crate::method::Method;
use crate::program::Tier;
use crate::psf::Psf;

/// A restored image, and how it was made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Restored {
    /// It has the input's size and units, and is neither rounded nor clipped.
    pub image: Image,
    /// If [the options ask](Options::confidence): how far each sample was trusted, from 0 to 1. A
    /// method that does not [learn that](Method::has_confidence) gives 1 for all that is data.
    pub confidence: Option<Image>,
    /// The settings that were used, the automatic ones included.
    pub report: Report,
}

impl Restored {
    /// From channels that were restored apart.
    pub(super) fn join(parts: Vec<Self>) -> Self {
        let (images, maps, reports): (Vec<_>, Vec<_>, Vec<_>) =
            parts.into_iter().map(|part| (part.image, part.confidence, part.report)).collect();
        let report = Report {
            unseen: reports.iter().map(|report| report.unseen).sum(),
            hot_pixels: reports.iter().map(|report| report.hot_pixels).sum(),
            clipped: reports.iter().map(|report| report.clipped).sum(),
            channels: if reports.len() > 1 { reports.clone() } else { Vec::new() },
            ..reports[0].clone()
        };
        let confidence = maps.into_iter().collect::<Option<_>>().map(Image::join);
        Self { image: Image::join(images), confidence, report }
    }
}

/// The settings of one restoration, in the image's units. What the method does not use is `None`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "most fields are those of `Options`")]
pub struct Report {
    pub method: Method,
    pub noise: Option<f32>,
    /// Also `None` if there is no Poisson noise.
    pub gain: Option<f32>,
    pub noise_source: Option<NoiseSource>,
    pub white: Option<f32>,
    /// The level from which the gain counts photons.
    pub black: f32,
    /// In a z-stack, the level that Richardson-Lucy took the specimen to stand on.
    pub background: Option<f32>,
    /// The span that the method saw as 1.
    pub range: f32,
    /// Where colours of very unequal strength were evened out, the share of that span that each had.
    /// The noise is then that of the strongest.
    pub balance: Option<[f32; 3]>,
    pub boundary: Boundary,
    pub fidelity: Fidelity,
    /// What was taken to be blurred. It is never `Auto`.
    pub light: Light,
    /// The exponent of the tone curve that `unified` followed: 1 for none, and 2.55 for sRGB's.
    pub tone_exponent: Option<f32>,
    pub strength: f32,
    /// That of the options, times the PSF's trust.
    pub amount: f32,
    pub lambda: Option<f32>,
    pub iterations: Option<u32>,
    /// The samples that were no data, and are as they were: NaN, infinite, or a stack's empty border.
    pub unseen: usize,
    /// The hot pixels and cosmic rays that were found, and left as they are.
    pub hot_pixels: usize,
    /// The samples at the white level, which say only that the scene was at least that bright.
    pub clipped: usize,
    /// Whether it was restored as points on a background, such as stars, so that they do not ring.
    /// The default method is then Richardson-Lucy.
    pub points_apart: bool,
    /// If it is only partly such a field, that result's share. The rest is the plain method's.
    pub points_share: Option<f32>,
    /// The RMS of the image less the result blurred again, before any amount or mask.
    pub residual: f32,
    /// The same in deviations of the noise. Up to about 1, the result explains the image; well above
    /// that, the PSF, the noise or the method does not suit it.
    pub misfit: Option<f32>,
    pub tier: Option<Tier>,
    pub tiles: usize,
    /// The share of the work that went on margins and on tiles' overlap.
    pub overlap: f32,
    /// If the channels were restored apart, the report of each. The settings above are then the first's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub channels: Vec<Report>,
}

impl Report {
    /// The counts of samples are left at 0.
    pub(super) fn new(
        options: &Options,
        psf: &Psf,
        group: &Group,
        figures: Figures<f32>,
        solver: &Solver,
    ) -> Self {
        let algorithm = recording::algorithm(options, group.kind);
        let method = algorithm.method;
        let settings = group.settings.with_options(options, psf);
        let noise = (!method.is_paper_network()).then_some(group.noise);
        let shares = [settings.red_share, settings.green_share, settings.blue_share];
        Self {
            method,
            noise: noise.map(|noise| noise.sigma),
            gain: noise.and_then(|noise| noise.gain),
            noise_source: noise.map(|noise| noise.source),
            white: group.white,
            black: group.noise.black,
            background: (group.is_volume && method == Method::RichardsonLucy)
                .then_some(settings.sky * settings.range + settings.zero),
            range: settings.range,
            balance: (shares != [1.0; 3]).then_some(shares),
            boundary: options.boundary,
            fidelity: if settings.rough > 0.0 { Fidelity::Rough } else { Fidelity::Exact },
            light: match options.light {
                Light::Auto if settings.exponent > 1.0 => Light::Linear,
                Light::Auto => Light::Stored,
                given => given,
            },
            tone_exponent: algorithm.follows_tone.then_some(settings.exponent),
            strength: options.strength,
            amount: settings.amount,
            lambda: (algorithm.has_lambda || group.is_volume)
                .then(|| options.lambda.unwrap_or(figures.lambda)),
            iterations: algorithm.iterations.map(|_| figures.iterations.round() as u32),
            unseen: 0,
            hot_pixels: 0,
            clipped: 0,
            points_apart: group.kind != Kind::Plain,
            points_share: (group.kind == Kind::Between).then_some(settings.field_share),
            residual: figures.residual.sqrt() * settings.range,
            misfit: noise.map(|_| figures.misfit.sqrt()),
            tier: method.is_network().then_some(solver.tier),
            tiles: solver.tiles(),
            overlap: solver.tiling.overlap(),
            channels: Vec::new(),
        }
    }

    fn write_settings(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // Through text, a number keeps the few digits of an f32.
        let text = serde_json::to_string(self).map_err(|_| std::fmt::Error)?;
        let fields: serde_json::Map<_, _> = serde_json::from_str(&text).map_err(|_| std::fmt::Error)?;
        write!(f, "restored by {} with", self.method)?;
        let mut used = fields.iter().filter(|(name, value)| *name != "method" && !value.is_null());
        used.try_for_each(|(name, value)| write!(f, " {name}={}", value.to_string().trim_matches('"')))
    }
}

/// The method, and every setting that it used, for a file's log.
impl std::fmt::Display for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.channels.is_empty() {
            return self.write_settings(f);
        }
        for (index, channel) in self.channels.iter().enumerate() {
            write!(f, "{}channel {index} ", if index > 0 { "; " } else { "" })?;
            channel.write_settings(f)?;
        }
        Ok(())
    }
}
