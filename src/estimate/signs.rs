//! What a frame shows, place by place, of whether restoring it by a PSF would help.

use super::equations::{Blurred, Whitened};
use crate::graph::{Spectrum, Tensor};
use crate::methods::variation::{laplacian, squared_gradient};
use crate::physics::Operator;

/// The side of a place.
const PLACE: u32 = 49;
/// The weight of smoothness in the quick restoration.
const CAUTION: f32 = 0.01;

/// Means over each place, of the samples that can be trusted.
struct Places<'g> {
    window: Spectrum<'g>,
    clear: Tensor<'g>,
    /// How many such samples each has.
    counts: Tensor<'g>,
    /// 1 for a place that has enough.
    is_counted: Tensor<'g>,
}

impl<'g> Places<'g> {
    fn of(frame: &Blurred<'g>) -> Self {
        let window = frame.window(PLACE);
        let clear = frame.clear();
        let counts = window.filter(clear).relu() + 1e-12;
        let enough = (0.7 * counts.greatest()).min(0.5 * (PLACE * PLACE) as f32);
        Self { window, clear, counts, is_counted: counts.greater(enough) }
    }

    fn local(&self, x: Tensor<'g>) -> Tensor<'g> {
        self.window.filter(self.clear * x).relu() / self.counts + 1e-12
    }

    fn mean(&self, x: Tensor<'g>) -> Tensor<'g> {
        self.is_counted.select(x, 0.0).sum() / self.is_counted.sum()
    }

    fn greatest(&self, x: Tensor<'g>) -> Tensor<'g> {
        self.is_counted.select(x, -1e30).greatest()
    }

    fn lower_quartile(&self, x: Tensor<'g>) -> Tensor<'g> {
        let counted = self.is_counted.select(x, -1.0);
        counted.greater(counted.median()).select(-1.0, counted).median()
    }

    /// The surprise of each place, under the ratio of noise that suits the whole.
    fn surprise(&self, frame: &Blurred<'g>, y: Tensor<'g>) -> Tensor<'g> {
        let better = |best: Whitened<'g>, other: Whitened<'g>| {
            let wins = other.surprise.less(best.surprise);
            Whitened {
                gradients: wins.select(other.gradients, best.gradients),
                determinant: wins.select(other.determinant, best.determinant),
                surprise: best.surprise.min(other.surprise),
            }
        };
        let best = frame.whitened(y, self.clear).into_iter().reduce(better).expect("several ratios");
        best.determinant + self.local(best.gradients).ln()
    }
}

/// Numbers of about 1 to 10, as channels.
pub fn record<'g>(frame: &Blurred<'g>) -> Tensor<'g> {
    let places = Places::of(frame);
    let y = frame.settled();
    let blur = frame.spectrum(frame.psf);
    let roughness = laplacian(y);

    // A blur that the whole frame shares explains every place, and most of all those that it would change.
    let sharp = Blurred { psf: y.graph().matrix([1; 2], |_, _| 1.0), ..*frame };
    let evidence = places.surprise(&sharp, sharp.settled()) - places.surprise(frame, y);
    let restored = blur.adjoint().scaled(1.0 / (blur.power() + CAUTION * roughness)).filter(y);
    let change = places.local((restored - y).square());
    let weighted = |weights: Tensor<'g>| places.mean(weights * evidence) / places.mean(weights);
    let of_evidence = [
        places.mean(evidence),
        -1.0 * places.greatest(-1.0 * evidence),
        weighted(change),
        weighted((change / places.mean(change)).square()),
    ];

    // A wrong PSF makes ripples, which add to the gradients and make them less sparse.
    let smooth = Spectrum::real(1.0 / (1.0 + 0.3 * roughness)).filter(y);
    let [before, after] = [smooth, restored].map(squared_gradient);
    let overall = |x: Tensor<'g>| (places.clear * x).sum() / places.clear.sum() + 1e-12;
    let growth = overall(after.sqrt()) / overall(before.sqrt());
    let of_change =
        [growth, growth * (overall(before) / overall(after)).sqrt(), places.mean(change) / overall(before)];

    // What the PSF erases holds only noise, unless some place is sharper than the PSF allows.
    let quiet = roughness * (roughness / -1.5).exp() * (0.01 / (blur.power() + 0.01)).square();
    let gain = (quiet.square() / (roughness + 1e-3)).mean();
    let erased = places.local(Spectrum::real(quiet).filter(y).square()) / gain;
    let leak = places.greatest(erased) / places.lower_quartile(erased);

    let logarithms = of_change.into_iter().chain([leak]).map(|ratio| (ratio + 1e-4).ln());
    let cover = places.clear.sum() / frame.seen.sum();
    Tensor::join(&Vec::from_iter(of_evidence.into_iter().chain(logarithms).chain([cover])))
}
