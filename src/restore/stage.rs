//! One method with one PSF: measure the image, choose the settings, and solve.

use super::digest::Digest;
use super::field::Field;
use super::settings::{self, Noise, Settings};
use super::solver::{Budget, Scene, Solver};
use super::survey::{Measures, Survey};
use super::tiling::Request;
use super::{Fidelity, Light, Options, Report, Restored};
use crate::{Context, Cost, Method, Progress, Psf, Result, Size, Tier};

pub struct Stage {
    pub size: Size,
    pub options: Options,
    tier: Tier,
    survey: Option<Survey>,
    pub solver: Solver,
}

impl Stage {
    pub async fn new(context: &Context, size: Size, psf_side: u32, options: Options) -> Result<Self> {
        let survey = Survey::if_needed(context, size, &options).await?;
        let target = context.target(options.precision);
        let request = Request::restoring(options.method, size, options.boundary, psf_side);
        let budget =
            Budget { bytes: options.budget(context), spent: survey.as_ref().map_or(0, Survey::peak_memory) };
        let prepared = options.with_weights_loaded();
        let solver = Solver::new(context, target, request, budget, settings::COUNT, |canvas| {
            settings::record(&prepared, canvas)
        })
        .await?;
        Ok(Self { size, options, tier: target.tier(), survey, solver })
    }

    pub fn cost(&self) -> Cost {
        let cost = self.solver.cost();
        Cost { peak_memory: cost.peak_memory + self.survey.as_ref().map_or(0, Survey::peak_memory), ..cost }
    }

    pub async fn measure(&mut self, digest: &Digest, field: Option<Field>, psf: &Psf) -> Result<Measures> {
        Measures::of(digest, field, self.survey.as_mut(), psf, &self.options).await
    }

    pub async fn run(
        &mut self,
        scene: Scene<'_>,
        psf: &Psf,
        measures: Measures,
        progress: &mut impl Progress,
    ) -> Result<Restored> {
        let Measures { levels, findings, is_flat, field } = measures;
        let noise = Noise::choose(&self.options, &levels, &scene.image.encoding, findings);
        let settings = Settings::choose(&self.options, &levels, noise, findings);
        let settings = field.map_or(settings, |field| settings.with_field(field));
        let scalars =
            |channels: std::ops::Range<usize>| settings.with_moments(&levels.moments[channels]).into_vec();
        let (image, numbers) = match is_flat && !self.options.confidence {
            true => (scene.image.clone(), vec![0.0; 3]),
            false => self.solver.run(scene, psf, scalars, progress).await?,
        };

        let Options { method, boundary, light, strength, amount, .. } = self.options;
        let used = (!method.is_paper_network()).then_some(noise);
        let report = Report {
            method,
            noise: used.map(|noise| noise.sigma),
            gain: used.and_then(|noise| noise.gain),
            noise_source: used.map(|noise| noise.source),
            white: levels.white,
            black: noise.black,
            range: levels.range,
            boundary,
            fidelity: if levels.rough { Fidelity::Rough } else { Fidelity::Exact },
            light: match light {
                Light::Auto if settings.exponent > 1.0 => Light::Linear,
                Light::Auto => Light::Stored,
                given => given,
            },
            tone_exponent: (method == Method::Unified).then_some(settings.exponent),
            strength,
            amount,
            lambda: matches!(method, Method::Tv | Method::Wiener)
                .then_some(self.options.lambda.unwrap_or(numbers[0])),
            iterations: (!method.is_network()).then_some(numbers[1].round() as u32),
            unseen: 0,
            hot_pixels: (numbers[2] * scene.seen() as f32).round() as usize,
            points_apart: self.options.fits_background,
            tier: method.is_network().then_some(self.tier),
            tiles: self.solver.tiles(),
            overlap: self.solver.overlap(),
        };
        Ok(Restored { image, report })
    }
}
