//! One recorded computation, planned for a tile and run over a whole image.

use std::ops::ControlFlow;

use super::tiling::{Axis, Request, Tiling};
use crate::gpu::{KernelTime, Plan, Program, Storage, Target};
use crate::graph::{Border, Graph, Layout, Shape, Tensor};
use crate::{Context, Cost, Error, Image, Progress, Psf, Result, Size, ops};

/// What a computation is given.
pub struct Canvas<'g> {
    /// The tile in the image's units, continued outwards by its nearest pixels.
    pub samples: Tensor<'g>,
    pub seen: Tensor<'g>,
    pub psf: Tensor<'g>,
    /// A channel for each number that the host sets before a run.
    pub scalars: Tensor<'g>,
    /// Whether the image has other tiles.
    pub tiled: bool,
}

/// What it returns: the result on the canvas, and a number for the host to read.
pub type Recording<'g> = (Tensor<'g>, Tensor<'g>);

/// Device memory.
#[derive(Clone, Copy)]
pub struct Budget {
    pub bytes: u64,
    /// What other plans already take of it.
    pub spent: u64,
}

pub struct Solver {
    plan: Plan,
    tiling: Tiling,
    size: Size,
    psf_side: u32,
    /// The tile, the PSF and the scalars.
    inputs: [Storage; 3],
    outputs: [Storage; 2],
}

impl Solver {
    /// Plans `record` for the largest tile that fits the device and the budget.
    pub async fn new(
        context: &Context,
        target: Target,
        request: Request,
        budget: Budget,
        scalars: u32,
        record: impl for<'g> Fn(Canvas<'g>) -> Recording<'g>,
    ) -> Result<Self> {
        let (mut most_area, mut needed) = (u64::MAX, None);
        loop {
            let Some(tiling) = Tiling::best(&request, ops::fft_limit(target), most_area) else {
                let side = request.psf_side;
                return Err(Error::Input(match needed {
                    Some(bytes) => format!(
                        "the memory budget is too small; this job needs at least {} MiB",
                        u64::div_ceil(bytes, 1 << 20)
                    ),
                    None => format!(
                        "a PSF of {side} pixels needs larger tiles than this adapter can hold; crop the PSF or the image"
                    ),
                }));
            };
            let (program, inputs, outputs) = compile(target, &request, &tiling, scalars, &record);
            let cost = program.cost();
            let room = f64::min(
                budget.bytes.saturating_sub(budget.spent) as f64 / cost.peak_memory as f64,
                target.buffer_bytes as f64 / cost.largest_buffer as f64,
            );
            if room >= 1.0 {
                let plan = Plan::new(context, &program).await?;
                return Ok(Self {
                    plan,
                    tiling,
                    size: request.size,
                    psf_side: request.psf_side,
                    inputs,
                    outputs,
                });
            }
            needed = Some(budget.spent + cost.peak_memory).filter(|&bytes| bytes > budget.bytes);
            // Memory is not quite proportional to area, so a guess may leave no tiling at all;
            // then creep up on the smallest one.
            let guess = (tiling.area() as f64 * room) as u64;
            let possible = |area: &u64| Tiling::best(&request, ops::fft_limit(target), *area).is_some();
            let mut areas = std::iter::successors(Some(guess.max(64)), |area| Some(area + area / 32))
                .take_while(|&area| area < tiling.area());
            most_area = areas.find(possible).unwrap_or(tiling.area() - 1);
        }
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub fn psf_side(&self) -> u32 {
        self.psf_side
    }

    pub fn tiles(&self) -> usize {
        self.tiling.count()
    }

    /// How often the plan runs for one image.
    fn passes(&self) -> usize {
        self.tiles() * (self.size.channels / channels_at_once(self.size)) as usize
    }

    pub fn cost(&self) -> Cost {
        let (mut cost, passes) = (self.plan.cost(), self.passes() as u64);
        (cost.dispatches, cost.bytes_moved, cost.flops) =
            (cost.dispatches * passes, cost.bytes_moved * passes, cost.flops * passes);
        cost
    }

    /// The result for a whole image, and the mean over its tiles of the recorded number.
    /// `scalars` is told which channels are next.
    pub async fn run(
        &self,
        image: &Image,
        psf: &Psf,
        scalars: impl Fn(std::ops::Range<usize>) -> Vec<f32>,
        progress: &mut impl Progress,
    ) -> Result<(Image, f32)> {
        let Tiling { rows, columns } = &self.tiling;
        let (at_once, taps) = (channels_at_once(self.size) as usize, psf.centred(self.psf_side));
        let mut result =
            Image::new(self.size, vec![0.0; image.samples().len()])?.with_encoding(image.encoding);
        let (mut tile, mut sum) = (Vec::new(), 0.0);
        for pass in 0..self.passes() {
            let first_channel = pass / self.tiles() * at_once;
            let place = Place {
                axes: [rows, columns],
                index: [pass % self.tiles() / columns.starts.len(), pass % columns.starts.len()],
                channels: first_channel..first_channel + at_once,
            };
            place.gather(image, &mut tile);
            let values: [&[f32]; 3] = [&tile, &taps, &scalars(place.channels.clone())];
            self.plan.write(&Vec::from_iter(self.inputs.into_iter().zip(values))).await?;
            self.plan.run(&mut |share| progress((pass as f32 + share) / self.passes() as f32)).await?;
            let take = |values: &[f32]| {
                place.scatter(values, &mut result);
                values[values.len() - 1]
            };
            sum += self.plan.read(&self.outputs, take).await?;
        }
        if result.samples().iter().any(|sample| !sample.is_finite()) {
            let advice =
                "check the noise, gain and levels that you gave, and the weights if they are your own";
            return Err(Error::Input(format!("the computation overflowed, so there is no result; {advice}")));
        }
        let _ = progress(1.0);
        Ok((result, sum / self.passes() as f32))
    }

    /// Of one pass.
    pub async fn profile(&self) -> Result<Vec<KernelTime>> {
        self.plan.profile().await
    }

    /// Does a run's work again on what is already on the device, and waits for it.
    pub async fn rerun(&self) -> Result<()> {
        for _ in 0..self.passes() {
            self.plan.run(&mut |_| ControlFlow::Continue(())).await?;
        }
        self.plan.read(&self.outputs[1..], |_| ()).await
    }
}

fn channels_at_once(size: Size) -> u32 {
    if size.channels == 3 { 3 } else { 1 }
}

fn compile(
    target: Target,
    request: &Request,
    tiling: &Tiling,
    scalars: u32,
    record: impl for<'g> Fn(Canvas<'g>) -> Recording<'g>,
) -> (Program, [Storage; 3], [Storage; 2]) {
    let (frame, corner, canvas) =
        (tiling.both(|a| a.frame), tiling.both(|a| a.margin), tiling.both(|a| a.canvas));
    let graph = Graph::default();
    let tile =
        graph.input(Shape::new(1, channels_at_once(request.size), frame[0], frame[1]), Layout::Interleaved);
    let psf = graph.input(Shape::new(1, 1, request.psf_side, request.psf_side), Layout::Planes);
    let scalars = graph.input(Shape::SCALAR.with_channels(scalars), Layout::Planes);
    let seen = graph.full(tile.shape().with_channels(1), 1.0).pad(corner, canvas, Border::Zero);
    let samples = tile.pad(corner, canvas, Border::Nearest);
    let (result, number) = record(Canvas { samples, seen, psf, scalars, tiled: tiling.count() > 1 });
    let outputs = [result.crop(corner, frame).output(Layout::Interleaved), number.output(Layout::Planes)];
    let ops::Compiled { program, storage } = ops::compile(&graph, target, Program::default());
    (program, [tile, psf, scalars].map(|input| storage[&input.id()]), outputs.map(|id| storage[&id]))
}

/// One tile of some channels.
struct Place<'a> {
    axes: [&'a Axis; 2],
    index: [usize; 2],
    channels: std::ops::Range<usize>,
}

impl Place<'_> {
    fn gather(&self, image: &Image, tile: &mut Vec<f32>) {
        let [rows, columns] = self.axes;
        let (stride, width) = (image.size().channels as usize, columns.len as usize);
        tile.clear();
        for y in (rows.starts[self.index[0]]..).take(rows.frame as usize) {
            let row =
                &image.samples()[y.rem_euclid(rows.len.into()) as usize * width * stride..][..width * stride];
            let (mut x, mut left) =
                (columns.starts[self.index[1]].rem_euclid(width as i64) as usize, columns.frame as usize);
            while left > 0 {
                let run = &row[x * stride..][..left.min(width - x) * stride];
                match self.channels.len() == stride {
                    true => tile.extend_from_slice(run),
                    false => tile.extend(run[self.channels.start..].iter().step_by(stride)),
                }
                (x, left) = (0, left - run.len() / stride);
            }
        }
    }

    /// Adds the tile's share of each pixel to the image.
    fn scatter(&self, tile: &[f32], image: &mut Image) {
        let [rows, columns] = self.axes;
        let (stride, count) = (image.size().channels as usize, self.channels.len());
        let across = Vec::from_iter(columns.shares(self.index[1]));
        for (tile_y, y, row_share) in rows.shares(self.index[0]) {
            let from = &tile[tile_y * columns.frame as usize * count..];
            let to = &mut image.samples_mut()[y * columns.len as usize * stride + self.channels.start..];
            for &(tile_x, x, share) in &across {
                let pairs = to[x * stride..][..count].iter_mut().zip(&from[tile_x * count..]);
                pairs.for_each(|(sum, value)| *sum += row_share * share * value);
            }
        }
    }
}
