//! Restoring an image that is too large for one machine, part by part.

use serde::{Deserialize, Serialize};

use super::Options;
use super::digest::Digest;
use super::field::{self, Field};
use super::survey::{Measures, Survey};
use super::tiling::{ALIGNMENT, BLEND, Request};
use crate::{Context, Psf, Result};

/// The automatic settings of a whole image, with which its parts restore alike. Merge the
/// [`Digest`] of every part, make these from the result, and give them to
/// [`Restorer::run_part`](crate::Restorer::run_part). Serialised, they and digests can be sent to
/// other processes of the same release.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Statistics {
    pub(super) measures: Measures,
}

impl Statistics {
    /// Parts should start on a grid of this many pixels.
    pub const ALIGNMENT: u32 = ALIGNMENT;

    /// How far a part must reach into its neighbours for its edges not to show.
    pub fn overlap(psf_side: u32, options: &Options) -> u32 {
        (Request::overlap(options.method, psf_side) + BLEND / 2).next_multiple_of(ALIGNMENT)
    }

    /// # Errors
    ///
    /// Fails if an option is out of range, the PSF is larger than the image, or the device is lost.
    pub async fn new(context: &Context, digest: &Digest, psf: &Psf, options: &Options) -> Result<Self> {
        options.validate()?;
        super::ensure_psf_fits(digest, psf)?;
        let field = Field::find(digest, psf, options);
        let options = &field::options_for(field, options);
        let mut survey = Survey::if_needed(context, digest.whole, options).await?;
        Ok(Self { measures: Measures::of(digest, field, survey.as_mut(), psf, options).await? })
    }
}
