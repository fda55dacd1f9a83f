//! The six methods. Each file has a method's equations, and all else that is particular to it.

mod controls;
mod hot;
pub mod irestnet;
pub mod nbdn;
pub mod richardson_lucy;
pub mod tv;
pub mod unified;
pub mod variation;
pub mod wiener;

pub use controls::{Controls, Iterations};

use self::hot::HotPixels;
use crate::graph::Tensor;
use crate::method::Method;
use crate::models::Parameters;
use crate::physics::Observation;

/// What the pipeline must know to run a method.
pub struct Algorithm {
    pub method: Method,
    pub solve: for<'g> fn(&Observation<'g>, &Controls<'g>) -> Solution<'g>,
    /// For a PSF of some side: how far a tile must reach past a seam for its own edge not to show there.
    pub overlap: fn(u32) -> u32,
    /// More margin, beyond what the PSF reaches, to keep opposite edges apart as the canvas wraps.
    pub gap: u32,
    /// The most iterations that it takes by itself, and the most that can be asked for.
    pub iterations: Option<[u32; 2]>,
    pub has_lambda: bool,
    /// Whether it learns how far to trust each sample.
    pub has_confidence: bool,
    /// Whether a tone curve is part of its model.
    pub follows_tone: bool,
    /// Whether hot pixels are taken out for it. That needs the noise, and is not linear.
    pub spares_hot_pixels: bool,
    pub units: Units,
    /// What it adds to the least noise of a rough image, as a share of the range.
    pub rough_allowance: f32,
}

/// The values that a method can work on.
#[derive(Clone, Copy, PartialEq)]
pub enum Units {
    /// Any, so each colour can be given its own.
    Any,
    /// Of about 1, and the same for all colours.
    Shared,
    /// From 0 to 1.
    Bounded,
    /// From 0 to 1, and filling that range.
    Filled,
}

impl Algorithm {
    /// What most classical methods have.
    const fn classical(
        method: Method,
        solve: for<'g> fn(&Observation<'g>, &Controls<'g>) -> Solution<'g>,
    ) -> Self {
        Self {
            method,
            solve,
            overlap: usual_overlap,
            gap: 0,
            iterations: None,
            has_lambda: false,
            has_confidence: false,
            follows_tone: false,
            spares_hot_pixels: !matches!(method, Method::Irestnet | Method::Nbdn),
            units: Units::Shared,
            // It has no other way to allow for roughness.
            rough_allowance: 0.003,
        }
    }

    /// What takes its place for a volume. The networks are 2-D, so the default has none of its own.
    pub fn for_volumes(&'static self) -> &'static Self {
        if matches!(self.method, Method::Tv | Method::Wiener) {
            self
        } else {
            &richardson_lucy::volume::ALGORITHM
        }
    }

    /// What takes its place for a field of points on a background, if anything does. The built-in
    /// network rings round bright points, and does not keep the flux of faint ones.
    pub fn for_fields(&self) -> Option<&'static Self> {
        match self.method {
            Method::Unified | Method::RichardsonLucy => Some(&richardson_lucy::points::ALGORITHM),
            Method::Tv => Some(&tv::FOR_FIELDS),
            Method::Wiener => Some(&wiener::FOR_FIELDS),
            _ => None,
        }
    }

    /// Records its equations.
    pub fn record<'g>(&self, obs: &Observation<'g>, controls: &Controls<'g>) -> Solution<'g> {
        if !self.spares_hot_pixels || obs.is_volume() {
            return (self.solve)(obs, controls);
        }
        let hot = HotPixels::find(obs, 0.0 - controls.lift, controls.steepness);
        hot.put_back((self.solve)(&hot.rest, controls))
    }

    /// What most networks have.
    const fn learned(method: Method) -> Self {
        Self { rough_allowance: 0.0, ..Self::classical(method, solve_by_network) }
    }
}

/// A method's reach fades with distance, and grows with the PSF.
fn usual_overlap(psf_side: u32) -> u32 {
    (2 * psf_side).clamp(64, 64 + psf_side).next_multiple_of(8)
}

impl Method {
    #[doc(hidden)]
    pub fn algorithm(self) -> &'static Algorithm {
        match self {
            // Options that name the finder are refused.
            Self::Unified | Self::Finder => &unified::ALGORITHM,
            Self::Irestnet => &irestnet::ALGORITHM,
            Self::Nbdn => &nbdn::ALGORITHM,
            Self::Tv => &tv::ALGORITHM,
            Self::RichardsonLucy => &richardson_lucy::ALGORITHM,
            Self::Wiener => &wiener::ALGORITHM,
        }
    }

    /// Whether it learns how far to trust each sample.
    pub fn has_confidence(self) -> bool {
        self.algorithm().has_confidence
    }
}

/// What a method gives.
#[derive(Clone, Copy)]
pub struct Solution<'g> {
    pub result: Tensor<'g>,
    /// The scene that explains the image. Most methods give just that as their result.
    pub scene: Tensor<'g>,
    /// How far it trusted each sample, from 0 to 1.
    pub confidence: Tensor<'g>,
    /// Which samples it found to be hot pixels, if it looks for them.
    pub is_hot: Option<Tensor<'g>>,
    pub lambda: Option<Tensor<'g>>,
    pub iterations: Option<Tensor<'g>>,
}

impl<'g> Solution<'g> {
    fn plain(obs: &Observation<'g>, result: Tensor<'g>) -> Self {
        Self { result, scene: result, confidence: obs.seen, is_hot: None, lambda: None, iterations: None }
    }

    /// Its images, with this share of another's. Its numbers stay.
    pub fn mixed(self, other: Self, share: Tensor<'g>) -> Self {
        let mix = |own: Tensor<'g>, other: Tensor<'g>| own + share * (other - own);
        Self {
            result: mix(self.result, other.result),
            scene: mix(self.scene, other.scene),
            confidence: mix(self.confidence, other.confidence),
            ..self
        }
    }
}

/// What a network computes.
pub struct Pass<'g> {
    /// The last is the restored image.
    pub estimates: Vec<Tensor<'g>>,
    /// How far the last stage trusted each sample, from 0 to 1.
    pub confidence: Tensor<'g>,
}

impl<'g> Pass<'g> {
    pub fn result(&self) -> Tensor<'g> {
        self.estimates[self.estimates.len() - 1]
    }
}

/// Records the network that `net` is for.
pub fn network<'g>(obs: &Observation<'g>, net: &Parameters<'g>) -> Pass<'g> {
    match net.method() {
        Method::Irestnet => irestnet::record(obs, net),
        Method::Nbdn => nbdn::record(obs, net),
        _ => unified::record(obs, net),
    }
}

/// The networks take three channels, so grey is repeated and the result averaged.
fn solve_by_network<'g>(obs: &Observation<'g>, controls: &Controls<'g>) -> Solution<'g> {
    let shape = obs.y.shape();
    let colour = Observation { y: obs.y.expand(shape.with_channels(3)), ..*obs };
    let weights = controls.weights.clone().expect("a network is given its weights");
    let pass = network(&colour, &Parameters::new(obs.y.graph(), weights));
    let narrowed = |x: Tensor<'g>| if x.shape().channels > shape.channels { x.mean_channels() } else { x };
    Solution { confidence: narrowed(pass.confidence), ..Solution::plain(obs, narrowed(pass.result())) }
}
