//! One training step as a plan: batch, network, loss, gradients and optimiser.

use std::ops::ControlFlow;

use super::Step;
use super::lesson::{Lesson, Marks};
use super::optimizer::{Pace, Row};
use super::schedule::Phase;
use crate::engine::{Compiled, Plan, Program, Storage, Target};
use crate::graph::{Graph, Keep, Layout, Shape, Tensor};
use crate::models::Parameters;
use crate::models::archive::Arrays;
use crate::{Context, Result, Weights};

/// The device keeps the figures of this many steps, so that a step need not wait to be read.
pub const UNREAD_STEPS: usize = 64;
/// The steps in which the loss scale doubles again, after an overflow has halved it.
const RECOVERY_STEPS: f32 = 200.0;
/// The average is of about one in this many of the steps so far, the latest.
const AVERAGED_PART: f32 = 10.0;

/// What training changes.
#[derive(Clone)]
#[doc(hidden)]
pub struct State {
    pub weights: Weights,
    /// The optimiser's. A tensor that has none has not been trained yet.
    pub(super) moments: [Arrays; 2],
    /// The running average of the weights, in a phase that keeps one.
    pub(super) average: Arrays,
    /// The share of its full value that the loss scale has.
    pub(super) scale: f32,
}

impl State {
    pub fn new(weights: Weights) -> Self {
        Self { weights, moments: Default::default(), average: Arrays::new(), scale: 1.0 }
    }

    /// The weights to use: the averaged ones, where there are any.
    pub(super) fn smoothed(&self) -> Weights {
        let mut weights = self.weights.clone();
        weights.arrays_mut().extend(self.average.clone());
        weights
    }
}

/// A step before it is on a device.
#[doc(hidden)]
pub struct Blueprint {
    pub program: Program,
    places: Places,
}

struct Places {
    row: Row,
    /// The scale, and then the rows: the weights, two moments, and any average.
    state: Vec<Storage>,
    controls: Storage,
    figures: Storage,
    pool: Option<Storage>,
}

impl Blueprint {
    /// `draw` records a batch from two random whole numbers, and gives any input that it crops from.
    pub fn new(
        target: Target,
        keep: Keep,
        (phase, pace): (&Phase, Pace),
        state: &State,
        draw: impl for<'g> Fn([Tensor<'g>; 2]) -> (Box<dyn Lesson<'g> + 'g>, Option<Tensor<'g>>),
    ) -> Self {
        let graph = Graph::default();
        let row = Row::new(&state.weights, pace, |name| phase.trains(name));
        let weights = graph.state(row.weights(&state.weights));
        let [first, second, gradient] = [&state.moments[0], &state.moments[1], &Arrays::new()]
            .map(|arrays| graph.state(row.pack(arrays)));
        let average = phase.is_averaged().then(|| graph.state(row.weights(&state.smoothed())));
        let (share, figures) = (graph.state(vec![state.scale]), graph.state(vec![0.0; 3 * UNREAD_STEPS]));
        let controls = graph.input(Shape::SCALAR.with_channels(5), Layout::Planes);
        let [first_key, second_key, rate, count, slot] =
            std::array::from_fn(|index| controls.channel(index as u32));

        let (lesson, pool) = draw([first_key, second_key]);
        let live = row.parts(weights);
        let leaves = Vec::from_iter(row.learned().map(|name| live[name]));
        let net = Parameters::in_training(&graph, phase.network(&state.weights), live);
        let Marks { loss, psnr, samples, .. } = lesson.marks(&net, phase.objective);
        let Shape { batch: images, height, width, .. } = samples[0].shape();
        let [mean_loss, psnr] = [loss, psnr].map(|each| each.sum_to(Shape::SCALAR) / images as f32);

        // A pixel's gradient shrinks as the batch grows, and f16 would lose it.
        let scale = share * (images * height * width / 16).next_power_of_two() as f32;
        let slots = row.parts(gradient);
        let slots = Vec::from_iter(row.learned().map(|name| slots[name]));
        loss.backward(scale / images as f32, &leaves, keep, |index, value| slots[index].assign(value));

        let norm = (gradient.settle() / scale).square().sum().sqrt();
        let sound = norm.is_finite();
        let clipped =
            |offset, shape| sound.select(gradient.part(offset, shape) / (scale * norm.max(1.0)), 0.0);
        let mut changes = row.step([weights, first, second], clipped, rate, count);
        let newest = AVERAGED_PART / (count + AVERAGED_PART - 1.0);
        changes.extend(average.map(|old| [old, old + newest * (weights - old)]));
        changes.extend(net.statistics().into_iter().map(|[old, new]| [old, sound.select(new, old)]));
        changes.push([share, sound.select((share * RECOVERY_STEPS.recip().exp2()).min(1.0), share / 2.0)]);
        let log = figures.reshape(Shape::new(1, 3, 1, UNREAD_STEPS as u32));
        let is_now = graph.index(3, UNREAD_STEPS as u32).equals(slot);
        changes.push([log, is_now.select(Tensor::join(&[mean_loss, psnr, norm]), log)]);
        graph.update(&changes);

        let Compiled { program, storage } = target.compile(&graph);
        let place = |tensor: Tensor<'_>| storage[&tensor.id()];
        let [controls, figures] = [controls, figures].map(place);
        let state = [share, weights, first, second].into_iter().chain(average).map(place).collect();
        let pool = pool.map(place);
        Self { program, places: Places { row, state, controls, figures, pool } }
    }
}

#[doc(hidden)]
pub struct Learner {
    pub plan: Plan,
    places: Places,
    /// Those of the steps whose figures are still on the device.
    rates: Vec<f32>,
}

impl Learner {
    pub async fn new(context: &Context, Blueprint { program, places }: Blueprint) -> Result<Self> {
        Ok(Self { plan: Plan::new(context, &program).await?, places, rates: Vec::new() })
    }

    pub(super) fn pool(&self) -> Storage {
        self.places.pool.expect("a recipe draws from a pool")
    }

    /// Submits the optimiser's `count`th step, from 1.
    pub async fn step(&mut self, [first_key, second_key]: [f32; 2], rate: f32, count: u64) -> Result<()> {
        assert!(self.rates.len() < UNREAD_STEPS);
        let controls = [first_key, second_key, rate, count as f32, self.rates.len() as f32];
        self.rates.push(rate);
        self.plan.write(&[(self.places.controls, &controls)]).await?;
        self.plan.run(&mut |_| ControlFlow::Continue(())).await
    }

    pub(super) fn unread(&self) -> usize {
        self.rates.len()
    }

    /// Waits for the steps since the last call.
    pub async fn steps(&mut self) -> Result<Vec<Step>> {
        let figures = self.plan.read(&[self.places.figures], <[f32]>::to_vec).await?;
        let step = |(slot, rate): (usize, f32)| {
            let [loss, psnr, gradient_norm] = [0, 1, 2].map(|figure| figures[figure * UNREAD_STEPS + slot]);
            Step { loss, psnr, gradient_norm, rate }
        };
        Ok(self.rates.drain(..).enumerate().map(step).collect())
    }

    /// Brings `state` up to date.
    pub async fn save(&self, state: &mut State) -> Result<()> {
        let take = |values: &[f32]| {
            let (&scale, rows) = values.split_first().expect("the scale");
            let [first, second] = &mut state.moments;
            let groups = [state.weights.arrays_mut(), first, second, &mut state.average];
            for (row, arrays) in rows.chunks(rows.len() / (self.places.state.len() - 1)).zip(groups) {
                self.places.row.unpack(row, arrays);
            }
            state.scale = scale;
        };
        self.plan.read(&self.places.state, take).await
    }
}
