//! Trying PSFs against the picture's frames, on the device.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::equations::Blurred;
use super::gauge::Gauge;
use super::pyramid::{Frame, Level, Pyramid, WINDOW, factor};
use super::taps::Taps;
use crate::engine::{Plan, Storage};
use crate::graph::{Graph, Layout, Shape};
use crate::image::plane::Plane;
use crate::{Context, Precision, Result};

/// Every picture uses the same few canvases, and so the same pipelines.
const CANVASES: [i32; 3] = [128, 320, WINDOW + 64];
const LEAST_MARGINS: i32 = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Task {
    Refine,
    Score,
}

struct Prepared {
    plan: Plan,
    /// The three planes of a frame, the PSF, and lambda.
    inputs: [Storage; 5],
    output: Storage,
    /// The frame that is on the device.
    level: Option<Level>,
}

pub struct Trials<'a> {
    pub context: &'a Context,
    pub pyramid: &'a Pyramid,
    pub gauge: &'a Gauge,
    frames: HashMap<Level, Frame>,
    plans: HashMap<(Task, i32), Prepared>,
}

impl<'a> Trials<'a> {
    pub fn new(context: &'a Context, pyramid: &'a Pyramid, gauge: &'a Gauge) -> Self {
        Self { context, pyramid, gauge, frames: HashMap::new(), plans: HashMap::new() }
    }

    /// Goes on with another picture, for which it keeps its plans.
    pub fn turn_to(&mut self, pyramid: &'a Pyramid) {
        self.pyramid = pyramid;
        self.frames.clear();
        self.plans.values_mut().for_each(|prepared| prepared.level = None);
    }

    pub fn frame(&mut self, level: Level) -> &Frame {
        self.frames.entry(level).or_insert_with(|| self.pyramid.frame(level))
    }

    /// One round of `Blurred::next_psf`, for taps of that level's size.
    pub async fn refine(&mut self, level: Level, taps: &Taps, lambda: f32) -> Result<Taps> {
        let values = self.run(Task::Refine, level, taps, lambda).await?;
        let side = values.len().isqrt() as i32;
        Ok(Taps(Plane { height: side, width: side, values }))
    }

    /// How well full-size taps explain one level. Only differences between scores mean anything.
    pub async fn score(&mut self, level: Level, taps: &Taps) -> Result<f32> {
        Ok(-self.run(Task::Score, level, &taps.scaled(1.0 / factor(level)), 0.0).await?[0])
    }

    async fn run(&mut self, task: Task, level: Level, taps: &Taps, lambda: f32) -> Result<Vec<f32>> {
        let size = self.frame(level).grey.size();
        let fits = |&canvas: &i32| size[0].max(size[1]) + LEAST_MARGINS <= canvas;
        let canvas = CANVASES.into_iter().find(fits).expect("the last holds any frame");
        let prepared = match self.plans.entry((task, canvas)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Prepared::new(self.context, task, canvas).await?),
        };
        let (plan, [y, seen, usable, psf, weight]) = (&prepared.plan, prepared.inputs);
        if prepared.level.replace(level) != Some(level) {
            let frame = &self.frames[&level];
            let [grey, inside, good] = on_canvas(&frame.grey, &frame.usable, canvas);
            plan.write(&[(y, &grey.values), (seen, &inside.values), (usable, &good.values)]).await?;
        }
        plan.write(&[(psf, &taps.with_reach(psf_reach(canvas)).0.values), (weight, &[lambda])]).await?;
        self.gauge.run(plan).await?;
        plan.read(&[prepared.output], <[f32]>::to_vec).await
    }
}

fn psf_reach(canvas: i32) -> i32 {
    (canvas / 4).min(80)
}

impl Prepared {
    async fn new(context: &Context, task: Task, canvas: i32) -> Result<Self> {
        let (compiled, inputs, output) = {
            let graph = Graph::default();
            let sides = [canvas, canvas, canvas, 2 * psf_reach(canvas) + 1, 1];
            let inputs =
                sides.map(|side| graph.input(Shape::new(1, 1, side as u32, side as u32), Layout::Planes));
            let [y, seen, usable, psf, lambda] = inputs;
            let blurred = Blurred { y, seen, usable, psf };
            let result = match task {
                Task::Refine => blurred.next_psf(lambda),
                Task::Score => blurred.surprise(),
            };
            let output = result.output(Layout::Planes);
            (context.target(Precision::F32).compile(&graph), inputs.map(|x| x.id()), output)
        };
        let (inputs, output) = (inputs.map(|id| compiled.storage[&id]), compiled.storage[&output]);
        Ok(Self { plan: Plan::new(context, &compiled.program).await?, inputs, output, level: None })
    }
}

/// A frame in the corner of a canvas: its values, where it was seen, and where it is usable.
pub fn on_canvas(grey: &Plane, usable: &Plane, canvas: i32) -> [Plane; 3] {
    let [seen, usable] = [&grey.map(|_| 1.0), usable].map(|mask| mask.crop([0; 2], [canvas; 2]));
    [wrapped(grey, canvas), seen, usable]
}

/// The frame on a canvas whose rest fades from each edge to the opposite one.
fn wrapped(frame: &Plane, canvas: i32) -> Plane {
    let fade = |at: i32, len: i32, value: &dyn Fn(i32) -> f32| {
        let share = (at + 1 - len) as f32 / (canvas + 1 - len) as f32;
        if at < len { value(at) } else { (1.0 - share) * value(len - 1) + share * value(0) }
    };
    let wide = Plane::from_fn([frame.height, canvas], |[y, x]| fade(x, frame.width, &|x| frame.at([y, x])));
    let whole = Plane::from_fn([canvas; 2], |[y, x]| fade(y, frame.height, &|y| wide.at([y, x])));
    // Otherwise each detail of an edge would run on as a line.
    let smooth = whole.blurred(3.0);
    Plane::from_fn([canvas; 2], |at| if frame.contains(at) { whole.at(at) } else { smooth.at(at) })
}
