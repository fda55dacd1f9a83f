//! Scoring weights on the pictures that were held back, always on the same crops.

use std::ops::ControlFlow;

use super::Validation;
use super::loss::Objective;
use super::pool::Pool;
use super::synth::Recipe;
use crate::engine::{Compiled, Plan, Program, Storage, Target};
use crate::graph::{Graph, Layout, Shape, Tensor};
use crate::models::Parameters;
use crate::{Context, Encoding, Image, Result, Size, Weights};

/// The crops that the sheet of samples shows.
const SHOWN: usize = 6;

pub struct Validator {
    pub program: Program,
    /// The key and the pool.
    inputs: [Storage; 2],
    /// Three scores for each crop; then the observations, the results and the truths.
    outputs: [Storage; 4],
    batch: usize,
    crop: usize,
    rounds: u32,
}

impl Validator {
    pub fn new(target: Target, recipe: &Recipe<'_>, weights: &Weights) -> Self {
        let (graph, settings) = (Graph::default(), recipe.settings);
        let key = graph.input(Shape::SCALAR.with_channels(2), Layout::Planes);
        let pool = graph.input(Pool::shape(settings), Layout::Planes);
        let lesson = recipe.draw([key.channel(0), key.channel(1)], pool);
        let marks = lesson.marks(&Parameters::new(&graph, weights.clone()), Objective::Own);
        let scores = Tensor::join(&[marks.loss, marks.psnr, marks.input_psnr]);
        let [y, result, truth] = marks.samples;
        let outputs = [scores, y, result, truth].map(|tensor| tensor.output(Layout::Interleaved));
        let Compiled { program, storage } = target.compile(&graph);
        Self {
            program,
            inputs: [key, pool].map(|input| storage[&input.id()]),
            outputs: outputs.map(|id| storage[&id]),
            batch: settings.batch as usize,
            crop: settings.crop as usize,
            rounds: settings.validation_crops.div_ceil(settings.batch),
        }
    }

    /// The mean scores, and a sheet with rows of observations, results and truths.
    pub async fn run(&self, context: &Context, pool: &Pool<'_>, step: u64) -> Result<(Validation, Image)> {
        let plan = Plan::new(context, &self.program).await?;
        let (mut scores, mut rows) = (Vec::new(), [(); 3].map(|()| Vec::new()));
        for round in 0..self.rounds {
            let key = pool.prepare(&plan, self.inputs[1], round.into(), round == 0).await?;
            plan.write(&[(self.inputs[0], &key)]).await?;
            plan.run(&mut |_| ControlFlow::Continue(())).await?;
            let wanted = if rows[0].len() < SHOWN { &self.outputs[..] } else { &self.outputs[..1] };
            let take = |values: &[f32]| {
                let (numbers, pictures) = values.split_at(3 * self.batch);
                scores.extend_from_slice(numbers.as_chunks::<3>().0);
                for (index, crop) in pictures.chunks(3 * self.crop * self.crop).enumerate() {
                    rows[index / self.batch].push(crop.to_vec());
                }
            };
            plan.read(wanted, take).await?;
        }
        let [loss, psnr, input_psnr] =
            [0, 1, 2].map(|column| scores.iter().map(|crop| crop[column]).sum::<f32>() / scores.len() as f32);
        Ok((Validation { step, loss, psnr, input_psnr }, self.sheet(&rows)?))
    }

    fn sheet(&self, rows: &[Vec<Vec<f32>>; 3]) -> Result<Image> {
        let (shown, line) = (rows[0].len().min(SHOWN), 3 * self.crop);
        let lines = rows.iter().flat_map(|crops| {
            (0..self.crop).flat_map(move |y| crops[..shown].iter().map(move |crop| &crop[y * line..][..line]))
        });
        let samples = lines.flatten().map(|sample| 255.0 * sample.clamp(0.0, 1.0)).collect();
        let size = Size { width: (shown * self.crop) as u32, height: 3 * self.crop as u32, channels: 3 };
        Ok(Image::new(size, samples)?.with_encoding(Encoding::PHOTO))
    }
}
