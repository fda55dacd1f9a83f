//! One recorded computation, planned for a tile and run over a whole image or volume.

use std::ops::ControlFlow;

use futures_lite::future::try_zip;

use super::tiling::{Place, Request, Tiled, Tiling};
use crate::engine::{Compiled, Context, KernelTime, Plan, Program, Reading, Storage, Target};
use crate::error::{Error, Result};
use crate::graph::{Border, Graph, Layout, Shape, Tensor};
use crate::physics::Mixture;
use crate::program::{Cost, Progress, Tier};
use crate::psf::Psf;

/// A job that moves this many bytes takes an ordinary GPU half a second, and repays FFTs of its own.
const LONG_JOB: u64 = 100_000_000_000;

/// What a computation is given.
pub struct Tile<'g> {
    /// As they are in the image, NaN included.
    pub samples: Tensor<'g>,
    pub psf: Tensor<'g>,
    /// On the canvas, if the PSF varies.
    pub mixture: Option<Mixture<'g>>,
    /// A channel for each number that the host sets before a run.
    pub scalars: Tensor<'g>,
    tiling: Tiling,
}

impl<'g> Tile<'g> {
    /// From the tile to the canvas.
    pub fn padded(&self, x: Tensor<'g>, border: Border) -> Tensor<'g> {
        let x = x.pad(self.tiling.both(|axis| axis.margin), self.tiling.both(|axis| axis.canvas), border);
        self.tiling.slices.as_ref().map_or(x, |axis| x.slices(-(axis.margin as i32), axis.canvas, border))
    }

    /// From the canvas to the tile.
    pub fn cropped(&self, x: Tensor<'g>) -> Tensor<'g> {
        let x = x.crop(self.tiling.both(|axis| axis.margin), self.tiling.both(|axis| axis.frame));
        self.tiling
            .slices
            .as_ref()
            .map_or(x, |axis| x.slices(axis.margin as i32, axis.frame, Border::Unreached))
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
    /// The three tensors of a [`Mixture`].
    mixture: Option<[Storage; 3]>,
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
    psf_side: u32,
    /// How many PSFs are mixed in each tile.
    parts: u32,
}

impl Solver {
    /// Plans `record` for the largest tile that fits the device and the budget.
    pub async fn new(
        context: &Context,
        mut target: Target,
        request: Request,
        psf: Option<&Psf>,
        budget: Budget,
        scalars: u32,
        record: impl for<'g> Fn(Tile<'g>) -> Recording<'g>,
    ) -> Result<Self> {
        let (mut most_points, mut needed, mut ran_out) = (u64::MAX, None, false);
        loop {
            let Some(tiling) = Tiling::best_for(&request, psf, target.fft_limit(), most_points) else {
                if ran_out {
                    return Err(Error::OutOfMemory);
                }
                let side = request.spans().map(|span| span.psf).max().unwrap_or(1);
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
            let parts = psf.map_or(0, |psf| tiling.most_parts(psf));
            log::debug!("planning {} tiles that mix {parts} PSFs", tiling.count());
            let (program, ports) = compile(target, &request, &tiling, parts, scalars, &record);
            let cost = program.cost();
            if !target.has_fixed_sizes() && cost.times(tiling.count() as u64).bytes_moved > LONG_JOB {
                target = target.with_fixed_sizes();
                continue;
            }
            let limits = [
                (budget.bytes.saturating_sub(budget.spent), cost.peak_memory),
                (target.buffer_bytes(), cost.largest_buffer),
                (target.longest_dispatch(), cost.longest_dispatch),
            ];
            let mut room =
                limits.map(|(most, used)| most as f64 / used as f64).into_iter().fold(f64::MAX, f64::min);
            if room >= 1.0 {
                match Plan::new(context, &program).await {
                    // The device has less to spare than the budget allows.
                    Err(Error::OutOfMemory) => (room, ran_out) = (0.5, true),
                    plan => {
                        let psf_side = request.rows.psf;
                        return Ok(Self { plan: plan?, tiling, ports, tier: target.tier(), psf_side, parts });
                    }
                }
            }
            needed = Some(budget.spent + cost.peak_memory).filter(|&bytes| bytes > budget.bytes);
            // Memory is not quite proportional to the canvas, so a guess may leave no tiling at all;
            // then creep up on the smallest one.
            let guess = (tiling.points() as f64 * room) as u64;
            let possible = |points: &u64| Tiling::best(&request, target.fft_limit(), *points).is_some();
            let mut sizes = std::iter::successors(Some(guess.max(64)), |points| Some(points + points / 32))
                .take_while(|&points| points < tiling.points());
            most_points = sizes.find(possible).unwrap_or(tiling.points() - 1);
        }
    }

    /// Whether it mixes as many PSFs as this one needs.
    pub fn suits(&self, psf: Option<&Psf>) -> bool {
        self.parts == psf.map_or(0, |psf| self.tiling.most_parts(psf))
    }

    pub fn tiles(&self) -> usize {
        self.tiling.count()
    }

    pub fn cost(&self) -> Cost {
        self.plan.cost().times(self.tiles() as u64)
    }

    /// The images for a whole image or volume, and the means over its tiles of the numbers.
    pub async fn run<T: Tiled>(
        &self,
        source: &T,
        psf: &Psf,
        scalars: &[f32],
        progress: &mut impl Progress,
    ) -> Result<(Vec<T>, Vec<f32>)> {
        let (numbers, images) = self.ports.outputs.split_last().expect("there are numbers");
        let mut results = images.iter().map(|_| source.zeros()).collect::<Result<Vec<_>>>()?;
        let mut sums = vec![0.0; numbers.len as usize];
        let mut collect = async |done: Option<(Place<'_>, Reading<'_>)>| {
            let Some((place, reading)) = done else { return Ok(()) };
            let take = |arrays: &[&[f32]]| {
                let (numbers, tiles) = arrays.split_last().expect("there are numbers");
                sums.iter_mut().zip(*numbers).for_each(|(sum, number)| *sum += number);
                for (tile, result) in tiles.iter().zip(&mut results) {
                    if !result.add(place, tile)? {
                        return Err(overflow(&source.gather(place, &mut Vec::new())?.concat()));
                    }
                }
                Ok(())
            };
            reading.finish(take).await?
        };

        let taps =
            if self.tiling.slices.is_some() { psf.taps().to_vec() } else { psf.centred(self.psf_side) };
        self.plan.write(&[(self.ports.psf, &taps), (self.ports.scalars, scalars)]).await?;
        let tiles = self.tiles();
        let mut spare = Vec::new();
        let mut earlier = None;
        for tile in 0..tiles {
            let place = self.tiling.place(tile);
            self.plan.write_runs(self.ports.samples, 0, &source.gather(place, &mut spare)?).await?;
            if let Some(ports) = self.ports.mixture {
                let arrays = psf.mixture_at(&place.canvas(), self.parts, self.psf_side);
                self.plan
                    .write(&Vec::from_iter(ports.into_iter().zip(arrays.iter().map(Vec::as_slice))))
                    .await?;
            }
            // A GPU starts on this tile while the host adds up the last.
            let mut progress = |share| progress((tile as f32 + share) / tiles as f32);
            try_zip(self.plan.run(&mut progress), collect(earlier.take())).await?;
            earlier = Some((place, self.plan.start_reading(&self.ports.outputs).await?));
            collect(earlier.take_if(|(_, reading)| !reading.can_wait())).await?;
        }
        collect(earlier).await?;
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

/// The error for samples whose result is not finite.
fn overflow(samples: &[f32]) -> Error {
    let finite = samples.iter().filter(|sample| sample.is_finite());
    let greatest = finite.fold(0.0, |greatest, sample| sample.abs().max(greatest));
    let advice = match greatest {
        1e30.. => format!("its values reach {greatest:.1e}, too near the largest float; scale them down"),
        _ => "check the noise, gain and levels that you gave, and the weights if they are your own".into(),
    };
    Error::Input(format!("the computation overflowed, so there is no result; {advice}"))
}

fn compile(
    target: Target,
    request: &Request,
    tiling: &Tiling,
    parts: u32,
    scalars: u32,
    record: impl for<'g> Fn(Tile<'g>) -> Recording<'g>,
) -> (Program, Ports) {
    let graph = Graph::default();
    let [height, width] = tiling.both(|axis| axis.frame);
    // A volume's slices are the channels.
    let (channels, layout) = match &tiling.slices {
        Some(slices) => (slices.frame, Layout::Planes),
        None => (request.channels, Layout::Interleaved),
    };
    let samples = graph.input(Shape::new(1, channels, height, width), layout);
    let psf_depth = request.slices.map_or(1, |span| span.psf);
    let psf = graph.input(Shape::new(1, psf_depth, request.rows.psf, request.columns.psf), Layout::Planes);
    let scalars = graph.input(Shape::SCALAR.with_channels(scalars), Layout::Planes);
    let mixture = (parts > 0).then(|| {
        let [height, width] = tiling.both(|axis| axis.canvas);
        Mixture {
            psfs: graph.input(psf.shape().with_channels(parts), Layout::Planes),
            shares: graph.input(Shape::new(1, parts, height, width), Layout::Planes),
            company: graph.input(Shape::new(1, parts, 1, parts), Layout::Planes),
        }
    });
    let Recording { images, numbers } =
        record(Tile { samples, psf, mixture, scalars, tiling: tiling.clone() });
    let mut outputs = Vec::from_iter(images.iter().map(|image| image.output(layout)));
    outputs.push(numbers.output(Layout::Planes));

    let Compiled { program, storage } = target.compile(&graph);
    let [samples, psf, scalars] = [samples, psf, scalars].map(|input| storage[&input.id()]);
    let mixture = mixture
        .map(|Mixture { psfs, shares, company }| [psfs, shares, company].map(|input| storage[&input.id()]));
    (
        program,
        Ports { samples, psf, mixture, scalars, outputs: outputs.iter().map(|id| storage[id]).collect() },
    )
}
