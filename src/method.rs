//! The methods by name. What each does is in `methods`.

use serde::{Deserialize, Serialize};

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
    /// The network that finds PSFs. It restores nothing, but is trained and stored as the others are.
    #[doc(hidden)]
    #[cfg_attr(feature = "cli", value(hide = true))]
    Finder,
}

impl Method {
    /// Every method, the default first.
    pub const ALL: [Self; 6] =
        [Self::Unified, Self::Irestnet, Self::Nbdn, Self::Tv, Self::RichardsonLucy, Self::Wiener];

    /// Whether the method is learned, and so has [`Weights`](crate::Weights).
    pub fn is_network(self) -> bool {
        matches!(self, Self::Unified | Self::Finder) || self.is_paper_network()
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
            Self::Finder => "finder",
        })
    }
}
