//! The six methods, each written once as its equations.

mod ablation;
pub(crate) mod archive;
pub mod blind;
pub mod irestnet;
pub mod nbdn;
pub mod noise;
mod observation;
mod parameters;
pub mod richardson_lucy;
pub mod tone;
pub mod tv;
pub mod unified;
pub mod variation;
mod weights;
pub mod wiener;

pub use ablation::{Ablation, Confidence};
pub use observation::{Moments, Observation};
pub use parameters::Parameters;
use serde::{Deserialize, Serialize};
pub(crate) use weights::Notes;
pub use weights::Weights;

use crate::graph::Tensor;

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

/// How long an iterative method runs.
#[derive(Clone, Copy)]
pub struct Iterations<'g> {
    /// Set for each run.
    pub wanted: Tensor<'g>,
    /// The bound that the plan is made for.
    pub most: u32,
}

/// A way to restore an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// A network for any PSF, any noise and clipped lights.
    #[default]
    Unified,
    /// The iRestNet network, for Poisson noise.
    Irestnet,
    /// The NBDN network, for night photos.
    Nbdn,
    /// Total variation, by scaled gradient projection.
    Tv,
    /// Accelerated Richardson-Lucy, which keeps flux.
    RichardsonLucy,
    /// One linear solve: the quick preview.
    Wiener,
}

impl Method {
    /// Every method, the default first.
    pub const ALL: [Self; 6] =
        [Self::Unified, Self::Irestnet, Self::Nbdn, Self::Tv, Self::RichardsonLucy, Self::Wiener];

    /// Whether the method is learned, and so has [`Weights`].
    pub fn is_network(self) -> bool {
        self == Self::Unified || self.is_paper_network()
    }

    /// Whether it learns how far to trust each sample.
    pub fn has_confidence(self) -> bool {
        matches!(self, Self::Unified | Self::Nbdn)
    }

    /// Whether it is one of the two networks that work in [0, 1] and find the noise themselves.
    pub fn is_paper_network(self) -> bool {
        matches!(self, Self::Irestnet | Self::Nbdn)
    }
}

impl std::fmt::Display for Method {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Unified => "unified",
            Self::Irestnet => "irestnet",
            Self::Nbdn => "nbdn",
            Self::Tv => "tv",
            Self::RichardsonLucy => "richardson-lucy",
            Self::Wiener => "wiener",
        })
    }
}
