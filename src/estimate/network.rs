//! The learned finder: the classical search from coarse to fine, unrolled, with a judge.
//!
//! Each step deconvolves a frame's gradients by the PSF so far, and a network turns them into sharp
//! edges. Least squares then give the PSF that blurs those into the frame, and a second network
//! cleans it. A third predicts what restoring by a PSF will gain.

use crate::graph::{Convolution, Graph, Shape, Spectrum, Tensor, fft_size_within};
use crate::methods::variation::laplacian;
use crate::models::{FINDER_STEPS, Parameters};
use crate::physics::Operator;

/// How far a PSF reaches from its origin, at a quarter, half and all of the frame's size.
pub const REACHES: [u32; 3] = [5, 10, 20];

/// A grey frame from about 0 to 1, as the steps of one scale see it.
pub struct View<'g> {
    grey: Tensor<'g>,
    /// It fades to 0 at the borders, where the frame wraps round.
    pub window: Tensor<'g>,
    /// What turns gradients into edges of about 1.
    scale: Tensor<'g>,
    edges: Tensor<'g>,
    pub roughness: Tensor<'g>,
    reach: u32,
}

/// What restoring by a PSF is expected to do.
#[derive(Clone, Copy)]
pub struct Verdict<'g> {
    /// How much of the restoration is best taken, from 0 to 1. The other two are for that much.
    pub amount: Tensor<'g>,
    /// The inverse hyperbolic sine of the dB gained.
    pub gain: Tensor<'g>,
    /// The logarithm of the odds that it does harm.
    pub harm: Tensor<'g>,
}

pub struct Step<'g> {
    /// The PSF that it was given, and the one that it found.
    pub psfs: [Tensor<'g>; 2],
    pub verdicts: [Verdict<'g>; 2],
    /// The scene's gradients, in the view's scale.
    pub edges: Tensor<'g>,
}

/// What passes from step to step.
#[derive(Clone, Copy)]
pub struct Search<'n, 'g> {
    net: &'n Parameters<'g>,
    pub psf: Tensor<'g>,
    features: Option<Tensor<'g>>,
    steps: u32,
}

impl<'g> View<'g> {
    pub fn new(grey: Tensor<'g>, reach: u32) -> Self {
        let [rows, columns] = [2, 3].map(|axis| {
            let len = grey.shape().axes()[axis];
            let at = grey.graph().index(axis, len);
            (at.min((len - 1) as f32 - at) / (0.6 * reach as f32)).min(1.0)
        });
        let window = rows * columns;
        let scale = window / ((window * gradients(grey)).square().mean().sqrt() + 1e-3);
        let edges = (scale * gradients(grey)).settle();
        Self { grey, window, scale, edges, roughness: laplacian(grey), reach }
    }

    /// The edges of any scene, in this view's scale.
    pub fn edges_of(&self, scene: Tensor<'g>) -> Tensor<'g> {
        self.scale * gradients(scene)
    }

    pub fn spectrum(&self, psf: Tensor<'g>) -> Spectrum<'g> {
        Spectrum::of(psf.settle(), [self.grey.shape().height, self.grey.shape().width])
    }

    /// The edges under three Wiener filters, from the most cautious.
    fn deconvolved(&self, blur: Spectrum<'g>) -> [Tensor<'g>; 3] {
        let number = |value| self.grey.graph().constant(Shape::SCALAR, vec![value]);
        let weights = [number(0.5), number(0.06), 0.005 * (self.roughness + 0.3)];
        weights
            .map(|weight| blur.adjoint().scaled((1.0 + weight) / (blur.power() + weight)).filter(self.edges))
    }

    /// Two solutions by least squares. The first blurs the chosen edges into the frame's, and can
    /// move far. The second corrects the PSF so far by the misfit of all edges, so the choice does
    /// not bias it.
    fn fits(&self, blur: Spectrum<'g>, images: [Tensor<'g>; 3]) -> [Tensor<'g>; 2] {
        let [chosen, all, blurred] = images.map(|image| Spectrum::of_image(image.settle()));
        let energy = chosen.power().reduce_channels(|a, b| a + b);
        let response = 1.0 / (energy + 0.26 * energy.mean() + 1e-6);
        let solved = |target: Spectrum<'g>| chosen.adjoint().times(target).summed().scaled(response);
        let direct = solved(blurred);
        let corrected = blur.plus(direct).minus(solved(all).times(blur));
        [direct, corrected].map(|fit| fit.taps(self.grey.shape(), self.reach))
    }
}

impl<'n, 'g> Search<'n, 'g> {
    pub fn new(net: &'n Parameters<'g>, frames: Tensor<'g>) -> Self {
        let graph = frames.graph();
        let each = graph.full(Shape { batch: frames.shape().batch, ..Shape::SCALAR }, 1.0);
        Self { net, psf: point(graph, REACHES[0]) * each, features: None, steps: 0 }
    }

    /// Goes on to the next scale.
    pub fn enlarge(&mut self) {
        let enlarge =
            |features| self.net.conv("edges.enlarge", Convolution::TRANSPOSED, &[features]).settle();
        self.features = self.features.map(enlarge);
        self.psf = enlarged(self.psf);
    }

    pub fn step(&mut self, view: &View<'g>) -> Step<'g> {
        let (net, given) = (self.net, self.psf.settle());
        let blur = view.spectrum(given);
        let [gentle, crisp, bold] = view.deconvolved(blur);
        let brightness = view.grey.clamp(0.0, 1.0);
        let near_white = brightness.square().square().square();
        let inputs =
            [0.5 * view.edges, 0.5 * crisp, 0.5 * gentle, 2.0 * brightness - 1.0, near_white, 0.25 * bold];
        let (features, summary) = self.sharpen(given.graph().pack(&inputs, 2));
        let outputs = net.conv3("edges.tail", features);

        let edges = (view.window * (gentle + 2.0 * outputs.unpack(0..2, 2))).settle();
        let strength = (edges.square().reduce_channels(|a, b| a + b) + 1e-12).sqrt().detached();
        let chosen = edges * 2.0 * (outputs.unpack(4..5, 2) + 0.5 * strength - 1.5).sigmoid();
        let trust = 2.0 * outputs.unpack(5..6, 2).sigmoid();
        let blurred = view.window * (trust * view.edges + outputs.unpack(2..4, 2));
        let fits = view.fits(blur, [chosen, edges * view.window, blurred]);

        let (found, of_taps) = clean(net, given, fits, context(net, features, summary));
        // Gradients through the PSFs of earlier steps would be noise.
        self.psf = found.detached();
        let verdicts = judge(net, summary, of_taps, [given, self.psf]);
        Step { psfs: [given, found], verdicts, edges }
    }

    /// The features at half resolution, and a summary of the whole frame.
    fn sharpen(&mut self, inputs: Tensor<'g>) -> (Tensor<'g>, Tensor<'g>) {
        let net = self.net;
        // Steps past those that were trained are like the last.
        let mark = format!("edges.marks.{}", self.steps.min(FINDER_STEPS.iter().sum::<u32>() - 1));
        let half = net.conv3("edges.head", inputs) + net.per_channel(&mark);
        let half = self.features.map_or(half, |earlier| half + 0.3 * earlier);
        let half = net.residual_block("edges.blocks.0", half);
        let quarter = net.conv("edges.down", Convolution::STRIDED, &[half]);
        let quarter = (0..net.stages())
            .fold(quarter, |x, block| net.residual_block(&format!("edges.middle.{block}"), x));
        let half = net.conv("edges.up", Convolution::TRANSPOSED, &[quarter]) + half;
        let half = net.residual_block("edges.blocks.2", net.residual_block("edges.blocks.1", half));
        self.features = Some(half);
        self.steps += 1;

        // A high power notices a small part, such as a sharp subject, which the mean would miss.
        let peaks = (plane_means(quarter.relu().square().square()) + 1e-4).sqrt().sqrt();
        let summary = net.dense("summary.mean", plane_means(quarter)) + net.dense("summary.peaks", peaks);
        (half, summary.tanh())
    }
}

/// The greatest side up to `most` that every scale can take.
pub fn frame_side(most: u32) -> u32 {
    // A quarter of it is folded once and strided once.
    2 * fft_size_within(most / 2)
}

/// The differences from the pixel above and from the pixel on the left, as channels.
pub fn gradients(x: Tensor<'_>) -> Tensor<'_> {
    Tensor::join(&[x - x.neighbour(-1, 0), x - x.neighbour(0, -1)])
}

/// The mean of each 2x2 block.
pub fn halved(x: Tensor<'_>) -> Tensor<'_> {
    let [a, b, c, d] = x.block_corners();
    (0.25 * (a + b + c + d)).settle()
}

fn plane_means(x: Tensor<'_>) -> Tensor<'_> {
    x.sum_planes() / (x.shape().height * x.shape().width) as f32
}

fn as_planes(features: Tensor<'_>) -> Tensor<'_> {
    features.unpack(0..features.shape().channels, 1)
}

/// What the cleaning of a PSF is told of the frame.
fn context<'g>(net: &Parameters<'g>, features: Tensor<'g>, summary: Tensor<'g>) -> Tensor<'g> {
    let greatest = as_planes(features).settle().greatest();
    net.dense("taps.mean", plane_means(features))
        + net.dense("taps.greatest", 0.1 * greatest)
        + net.dense("taps.summary", summary)
}

/// The next PSF, and the features of its taps.
fn clean<'g>(
    net: &Parameters<'g>,
    before: Tensor<'g>,
    fits: [Tensor<'g>; 2],
    context: Tensor<'g>,
) -> (Tensor<'g>, Tensor<'g>) {
    let graph = before.graph();
    let [direct, corrected, before] =
        [fits[0], fits[1], before].map(|taps| (taps / (taps.abs().greatest() + 1e-8)).settle());
    let spike = point(graph, before.shape().width / 2);
    // A lens's PSF is the same all round, so a mean over each ring shows it with less noise.
    let plain = [direct, corrected, before, spike, radial_mean(direct), radial_mean(corrected)];
    let faint = [direct, corrected].map(|taps| (10.0 * taps).tanh());
    let inputs = graph.pack(&[plain.map(|taps| 3.0 * taps).as_slice(), &faint].concat(), 1);

    let features =
        net.residual_block("taps.blocks.0", net.conv3("taps.head", inputs) + context.per_channel());
    let whole = (plane_means(features.square()) + 1e-4).sqrt();
    let features = features + net.dense("taps.whole", whole).per_channel();
    let features = net.residual_block("taps.blocks.2", net.residual_block("taps.blocks.1", features));
    let outputs = net.conv3("taps.tail", features);

    let level = direct - 0.1 + 0.2 * outputs.unpack(0..1, 1);
    let gate = 2.0 * outputs.unpack(1..2, 1).sigmoid();
    let light = gate * (60.0 * level).softplus() / 60.0 + 0.01 * spike;
    (normalized(light).settle(), features)
}

/// A verdict on each PSF, by the frame's summary and the features of the taps that it lights.
fn judge<'g>(
    net: &Parameters<'g>,
    summary: Tensor<'g>,
    of_taps: Tensor<'g>,
    psfs: [Tensor<'g>; 2],
) -> [Verdict<'g>; 2] {
    let [given, found] = psfs.map(|psf| (0.3 * as_planes(of_taps) * psf).sum_planes());
    let hidden =
        net.dense("judge.frame", summary) + net.dense("judge.given", given) + net.dense("judge.found", found);
    let hidden = net.dense("judge.middle", hidden.relu()).relu() + hidden;
    let outputs = net.dense("judge.tail", hidden);
    [0, 3].map(|first| Verdict {
        amount: (1.2 * outputs.channel(first).sigmoid()).min(1.0),
        gain: outputs.channel(first + 1),
        harm: outputs.channel(first + 2),
    })
}

/// The PSF of no blur.
pub fn point(graph: &Graph, reach: u32) -> Tensor<'_> {
    graph.matrix([2 * reach + 1; 2], |row, column| f32::from(row == reach && column == reach))
}

/// Each tap as the mean of those that are as far from the origin.
fn radial_mean(taps: Tensor<'_>) -> Tensor<'_> {
    let graph = taps.graph();
    let shape = taps.shape();
    let (side, reach) = (shape.width, shape.width / 2);
    let share = |tap: u32, ring: u32| {
        let [v, h] = [tap / side, tap % side].map(|at| at as f32 - reach as f32);
        (1.0 - (v.hypot(h) - ring as f32).abs()).max(0.0)
    };
    let totals =
        Vec::from_iter((0..reach).map(|ring| (0..side * side).map(|tap| share(tap, ring)).sum::<f32>()));
    let gather = graph.matrix([side * side, reach], |tap, ring| share(tap, ring) / totals[ring as usize]);
    let spread = graph.matrix([reach, side * side], |ring, tap| share(tap, ring));
    taps.reshape(Shape::new(1, 1, shape.batch, side * side)).product(gather).product(spread).reshape(shape)
}

/// The PSF for the same picture at twice the size.
fn enlarged(psf: Tensor<'_>) -> Tensor<'_> {
    let from = psf.shape().width;
    let tent = psf.graph().matrix([2 * from - 1, from], tent);
    normalized(psf.separable([tent; 2]))
}

/// The same at half the size.
pub fn reduced(psf: Tensor<'_>) -> Tensor<'_> {
    let from = psf.shape().width;
    let tent = psf.graph().matrix([from.div_ceil(2), from], |coarse, fine| tent(fine, coarse));
    normalized(psf.separable([tent; 2]))
}

fn tent(fine: u32, coarse: u32) -> f32 {
    (1.0 - fine.abs_diff(2 * coarse) as f32 / 2.0).max(0.0)
}

pub fn normalized(psf: Tensor<'_>) -> Tensor<'_> {
    psf / psf.sum()
}
