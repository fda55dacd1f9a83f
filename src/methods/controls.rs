//! What a method is told besides the observation.

use crate::graph::{Operand, Tensor};
use crate::models::Weights;

/// The tensors are numbers in the methods' units, which may change from run to run.
pub struct Controls<'g> {
    pub weights: Option<Weights>,
    /// Whether the canvas has an unseen margin.
    pub is_open: bool,
    /// The scene's mean squared gradient.
    pub detail: Tensor<'g>,
    /// The noise's variance over that, as the strength would have it.
    pub noise_to_detail: Tensor<'g>,
    /// The weight of smoothness, if the user gives one.
    pub lambda: Option<Tensor<'g>>,
    /// Those that the user asks for, or else 0.
    pub asked: Iterations<'g>,
    /// Whether the user had asked for any when the plan was made.
    pub has_iterations: bool,
    /// What must be added to leave no sample negative.
    pub lift: Tensor<'g>,
    /// No scene value is above this.
    pub ceiling: Tensor<'g>,
    /// In a field of points, the level of most of the image.
    pub sky: Tensor<'g>,
    /// How many times as high as its neighbours the PSF lets a pixel stand above the background.
    pub steepness: Tensor<'g>,
}

/// How long an iterative method runs.
#[derive(Clone, Copy)]
pub struct Iterations<'g> {
    /// Set for each run.
    pub wanted: Tensor<'g>,
    /// The bound that the plan is made for.
    pub most: u32,
}

impl<'g> Controls<'g> {
    /// The user's iterations, or else these.
    pub(super) fn iterations(&self, automatic: impl Operand<'g>) -> Iterations<'g> {
        // Otherwise the count would ride in an FFT, and make its kernel a new one.
        let wanted = self.asked.wanted.select(self.asked.wanted, automatic).settle();
        Iterations { wanted, ..self.asked }
    }
}
