//! One method with one PSF: measure the image, choose the settings, and solve.

use super::levels::Levels;
use super::settings::{self, Noise, Settings};
use super::solver::{Budget, Scene, Solver};
use super::survey::Survey;
use super::tiling::Request;
use super::{Fidelity, Options, Report, Restored};
use crate::{Context, Cost, Method, Progress, Psf, Result, Size, Tier};

pub struct Stage {
    pub options: Options,
    tier: Tier,
    survey: Option<Survey>,
    pub solver: Solver,
}

impl Stage {
    pub async fn new(
        context: &Context,
        size: Size,
        psf_side: u32,
        options: Options,
        budget: u64,
    ) -> Result<Self> {
        let survey = match settings::needs_survey(&options) {
            true => Some(Survey::new(context, size).await?),
            false => None,
        };
        let target = context.target(options.precision);
        let request = Request::restoring(options.method, size, options.boundary, psf_side);
        let budget = Budget { bytes: budget, spent: survey.as_ref().map_or(0, Survey::peak_memory) };
        let solver = Solver::new(context, target, request, budget, settings::COUNT, |canvas| {
            settings::record(&options, canvas)
        })
        .await?;
        Ok(Self { options, tier: target.tier, survey, solver })
    }

    pub fn cost(&self) -> Cost {
        let cost = self.solver.cost();
        Cost { peak_memory: cost.peak_memory + self.survey.as_ref().map_or(0, Survey::peak_memory), ..cost }
    }

    pub async fn run(
        &mut self,
        scene: Scene<'_>,
        psf: &Psf,
        progress: &mut impl Progress,
    ) -> Result<Restored> {
        let mut levels = Levels::of(scene.image, psf, &self.options);
        // No PSF changes an image of one colour, whereas a network may.
        let is_flat = scene.image.is_of_one_colour();
        let findings = match &mut self.survey {
            Some(survey) if !is_flat => Some(survey.run(scene, psf, &levels).await?),
            _ => None,
        };
        // Whatever smoothed the noise has processed the image.
        levels.rough |=
            self.options.fidelity == Fidelity::Auto && findings.is_some_and(|found| found.noise_is_smoothed);
        let noise = Noise::choose(&self.options, &levels, &scene.image.encoding, findings);
        let settings = Settings::choose(&self.options, &levels, noise, findings);
        let scalars =
            |channels: std::ops::Range<usize>| settings.with_moments(&levels.moments[channels]).to_vec();
        let (image, lambda) = match is_flat {
            true => (scene.image.clone(), 0.0),
            false => self.solver.run(scene, psf, scalars, progress).await?,
        };

        let Options { method, boundary, light, strength, .. } = self.options;
        let used = Some(noise).filter(|_| !method.is_paper_network());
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
            light,
            strength,
            lambda: matches!(method, Method::Tv | Method::Wiener)
                .then_some(self.options.lambda.unwrap_or(lambda)),
            iterations: (!method.is_network()).then_some(settings.iterations as u32),
            unseen: 0,
            points_apart: false,
            tier: method.is_network().then_some(self.tier),
            tiles: self.solver.tiles(),
            overlap: self.solver.overlap(),
        };
        Ok(Restored { image, report })
    }
}
