//! What the trainer needs of a batch, whichever network it is for.

use super::loss::Objective;
use crate::graph::Tensor;
use crate::models::Parameters;

#[doc(hidden)]
pub trait Lesson<'g> {
    /// Records the network on this batch, and how well it does.
    fn marks(&self, net: &Parameters<'g>, objective: Objective) -> Marks<'g>;
}

/// The numbers are for each image of the batch.
#[doc(hidden)]
pub struct Marks<'g> {
    pub loss: Tensor<'g>,
    pub psnr: Tensor<'g>,
    pub input_psnr: Tensor<'g>,
    /// The observations, the results and the truths, as RGB crops.
    pub samples: [Tensor<'g>; 3],
}
