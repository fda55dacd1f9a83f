//! One recorded computation, planned for a tile and run over a whole image.

use std::ops::ControlFlow;

use futures_lite::future::try_zip;
use rayon::prelude::*;

use super::place::Place;
use super::tiling::{Request, Tiling};
use crate::engine::{Compiled, Context, KernelTime, Plan, Program, Reading, Storage, Target};
use crate::error::{Error, Result};
use crate::graph::{Border, Graph, Layout, Shape, Tensor};
use crate::image::{Image, PIECE, Size, all_finite};
use crate::program::{Cost, Progress, Tier};
use crate::psf::Psf;

/// What a computation is given.
pub struct Tile<'g> {
    /// As they are in the image, NaN included.
    pub samples: Tensor<'g>,
    pub psf: Tensor<'g>,
    /// A channel for each number that the host sets before a run.
    pub scalars: Tensor<'g>,
    /// Where the tile lies on the canvas, and the canvas's height and width.
    corner: [u32; 2],
    canvas: [u32; 2],
}

impl<'g> Tile<'g> {
    /// From the tile to the canvas.
    pub fn padded(&self, x: Tensor<'g>, border: Border) -> Tensor<'g> {
        x.pad(self.corner, self.canvas, border)
    }

    /// From the canvas to the tile.
    pub fn cropped(&self, x: Tensor<'g>) -> Tensor<'g> {
        x.crop(self.corner, [self.samples.shape().height, self.samples.shape().width])
    }
}

/// What it returns.
pub struct Recording<'g> {
    /// Each has the tile's shape.
    pub images: Vec<Tensor<'g>>,
    /// A channel for each number that the host reads.
    pub numbers: Tensor<'g>,
}

/// Where a plan's inputs and outputs lie.
pub struct Ports {
    pub samples: Storage,
    pub psf: Storage,
    pub scalars: Storage,
    /// The images, and then the numbers.
    pub outputs: Vec<Storage>,
}

/// Device memory.
#[derive(Clone, Copy)]
pub struct Budget {
    pub bytes: u64,
    /// What other plans already take of it.
    pub spent: u64,
}

pub struct Solver {
    pub plan: Plan,
    pub tiling: Tiling,
    pub ports: Ports,
    pub tier: Tier,
    size: Size,
    psf_side: u32,
}

impl Solver {
    /// Plans `record` for the largest tile that fits the device and the budget.
    pub async fn new(
        context: &Context,
        target: Target,
        request: Request,
        budget: Budget,
        scalars: u32,
        record: impl for<'g> Fn(Tile<'g>) -> Recording<'g>,
    ) -> Result<Self> {
        let (mut most_area, mut needed, mut ran_out) = (u64::MAX, None, false);
        loop {
            let Some(tiling) = Tiling::best(&request, target.fft_limit(), most_area) else {
                if ran_out {
                    return Err(Error::OutOfMemory);
                }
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
            let (program, ports) = compile(target, &request, &tiling, scalars, &record);
            let cost = program.cost();
            let mut room = f64::min(
                budget.bytes.saturating_sub(budget.spent) as f64 / cost.peak_memory as f64,
                target.buffer_bytes() as f64 / cost.largest_buffer as f64,
            );
            if room >= 1.0 {
                match Plan::new(context, &program).await {
                    // The device has less to spare than the budget allows.
                    Err(Error::OutOfMemory) => (room, ran_out) = (0.5, true),
                    plan => {
                        let Request { size, psf_side, .. } = request;
                        return Ok(Self { plan: plan?, tiling, ports, tier: target.tier(), size, psf_side });
                    }
                }
            }
            needed = Some(budget.spent + cost.peak_memory).filter(|&bytes| bytes > budget.bytes);
            // Memory is not quite proportional to area, so a guess may leave no tiling at all;
            // then creep up on the smallest one.
            let guess = (tiling.area() as f64 * room) as u64;
            let possible = |area: &u64| Tiling::best(&request, target.fft_limit(), *area).is_some();
            let mut areas = std::iter::successors(Some(guess.max(64)), |area| Some(area + area / 32))
                .take_while(|&area| area < tiling.area());
            most_area = areas.find(possible).unwrap_or(tiling.area() - 1);
        }
    }

    /// The share of all tiles' canvases that is not the image.
    pub fn overlap(&self) -> f32 {
        1.0 - self.size.width as f32 * self.size.height as f32
            / (self.tiling.area() as f32 * self.tiles() as f32)
    }

    pub fn tiles(&self) -> usize {
        self.tiling.count()
    }

    pub fn cost(&self) -> Cost {
        self.plan.cost().times(self.tiles() as u64)
    }

    /// The images for a whole image, and the means over its tiles of the numbers.
    pub async fn run(
        &self,
        image: &Image,
        psf: &Psf,
        scalars: &[f32],
        progress: &mut impl Progress,
    ) -> Result<(Vec<Image>, Vec<f32>)> {
        let Tiling { rows, columns } = &self.tiling;
        let (numbers, images) = self.ports.outputs.split_last().expect("there are numbers");
        let blank = |_| {
            // Lazy zeros would fault twice a page, as they were first read and then written.
            let zeros = rayon::iter::repeat_n(0.0, image.samples().len()).with_min_len(PIECE).collect();
            Ok(Image::new(self.size, zeros)?.with_encoding(image.encoding))
        };
        let mut results = images.iter().map(blank).collect::<Result<Vec<_>>>()?;
        let mut sums = vec![0.0; numbers.len as usize];
        let mut collect = async |done: Option<(Place<'_>, Reading<'_>)>| {
            let Some((place, reading)) = done else { return Ok(()) };
            let take = |arrays: &[&[f32]]| {
                let (numbers, tiles) = arrays.split_last().expect("there are numbers");
                tiles.iter().zip(&mut results).for_each(|(tile, result)| place.scatter(tile, result));
                sums.iter_mut().zip(*numbers).for_each(|(sum, number)| *sum += number);
            };
            reading.finish(take).await
        };

        let taps = psf.centred(self.psf_side);
        let tiles = self.tiles();
        let mut spare = Vec::new();
        let mut earlier = None;
        for tile in 0..tiles {
            let index = [tile / columns.starts.len(), tile % columns.starts.len()];
            let place = Place { axes: [rows, columns], index };
            let inputs = [
                (self.ports.samples, place.gather(image, &mut spare)),
                (self.ports.psf, &taps),
                (self.ports.scalars, scalars),
            ];
            self.plan.write(&inputs).await?;
            // A GPU starts on this tile while the host adds up the last.
            let mut progress = |share| progress((tile as f32 + share) / tiles as f32);
            try_zip(self.plan.run(&mut progress), collect(earlier.take())).await?;
            earlier = Some((place, self.plan.start_reading(&self.ports.outputs).await?));
            collect(earlier.take_if(|(_, reading)| !reading.can_wait())).await?;
        }
        collect(earlier).await?;
        if !all_finite(results[0].samples()) {
            let finite = image.samples().iter().filter(|sample| sample.is_finite());
            let greatest = finite.fold(0.0, |greatest, sample| sample.abs().max(greatest));
            let advice = match greatest {
                1e30.. => {
                    format!("its values reach {greatest:.1e}, too near the largest float; scale them down")
                }
                _ => "check the noise, gain and levels that you gave, and the weights if they are your own"
                    .into(),
            };
            return Err(Error::Input(format!("the computation overflowed, so there is no result; {advice}")));
        }
        let _ = progress(1.0);
        Ok((results, sums.into_iter().map(|sum| sum / tiles as f32).collect()))
    }

    /// The times of one tile's kernels.
    pub async fn profile(&self) -> Result<Vec<KernelTime>> {
        self.plan.profile().await
    }

    /// Does a run's work again on what is already on the device, and waits for it.
    pub async fn rerun(&self) -> Result<()> {
        for _ in 0..self.tiles() {
            self.plan.run(&mut |_| ControlFlow::Continue(())).await?;
        }
        let numbers = &self.ports.outputs[self.ports.outputs.len() - 1..];
        self.plan.read(numbers, |_| ()).await
    }
}

fn compile(
    target: Target,
    request: &Request,
    tiling: &Tiling,
    scalars: u32,
    record: impl for<'g> Fn(Tile<'g>) -> Recording<'g>,
) -> (Program, Ports) {
    let graph = Graph::default();
    let [height, width] = tiling.both(|axis| axis.frame);
    let samples = graph.input(Shape::new(1, request.size.channels, height, width), Layout::Interleaved);
    let psf = graph.input(Shape::new(1, 1, request.psf_side, request.psf_side), Layout::Planes);
    let scalars = graph.input(Shape::SCALAR.with_channels(scalars), Layout::Planes);
    let corner = tiling.both(|axis| axis.margin);
    let canvas = tiling.both(|axis| axis.canvas);
    let Recording { images, numbers } = record(Tile { samples, psf, scalars, corner, canvas });
    let mut outputs = Vec::from_iter(images.iter().map(|image| image.output(Layout::Interleaved)));
    outputs.push(numbers.output(Layout::Planes));

    let Compiled { program, storage } = target.compile(&graph);
    let [samples, psf, scalars] = [samples, psf, scalars].map(|input| storage[&input.id()]);
    (program, Ports { samples, psf, scalars, outputs: outputs.iter().map(|id| storage[id]).collect() })
}
