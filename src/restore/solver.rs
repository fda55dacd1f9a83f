//! One recorded computation, planned for a tile and run over a whole image.

use std::ops::ControlFlow;

use futures_lite::future::try_zip;
use rayon::prelude::*;

use super::place::Place;
use super::tiling::{Request, Tiling};
use crate::engine::{Compiled, KernelTime, Plan, Program, Reading, Storage, Target};
use crate::graph::{Border, Graph, Layout, Shape, Tensor};
use crate::image::{PIECE, all_finite};
use crate::{Context, Cost, Error, Image, Progress, Psf, Result, Size};

/// An image on the host.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    /// Every sample is finite.
    pub image: &'a Image,
    /// If some were not seen, the image with NaN or infinity there.
    pub with_holes: Option<&'a Image>,
}

impl Scene<'_> {
    /// How many samples were seen.
    pub fn seen(self) -> usize {
        let finite = |image: &Image| image.samples().iter().filter(|sample| sample.is_finite()).count();
        self.with_holes.map_or(self.image.samples().len(), finite)
    }
}

/// What a computation is given.
pub struct Canvas<'g> {
    /// The tile in the image's units, continued outwards by its nearest pixels.
    pub samples: Tensor<'g>,
    pub seen: Tensor<'g>,
    pub psf: Tensor<'g>,
    /// A channel for each number that the host sets before a run.
    pub scalars: Tensor<'g>,
}

/// What it returns: the result on the canvas, and a few numbers for the host to read.
pub type Recording<'g> = (Tensor<'g>, Tensor<'g>);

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
    size: Size,
    psf_side: u32,
    /// The tile, the PSF, the scalars, and which pixels were seen.
    pub inputs: [Storage; 4],
    /// The last of those is all ones, and need not be sent again.
    all_seen: bool,
    pub outputs: [Storage; 2],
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
            let (program, inputs, outputs) = compile(target, &request, &tiling, scalars, &record);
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
                        return Ok(Self {
                            plan: plan?,
                            tiling,
                            size,
                            psf_side,
                            inputs,
                            all_seen: false,
                            outputs,
                        });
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

    /// How often the plan runs for one image.
    fn passes(&self) -> usize {
        self.tiles() * (self.size.channels / channels_at_once(self.size)) as usize
    }

    pub fn cost(&self) -> Cost {
        self.plan.cost().times(self.passes() as u64)
    }

    /// The result for a whole image, and the means over its tiles of the recorded numbers.
    /// `scalars` is told which channels are next.
    pub async fn run(
        &mut self,
        Scene { image, with_holes }: Scene<'_>,
        psf: &Psf,
        scalars: impl Fn(std::ops::Range<usize>) -> Vec<f32>,
        progress: &mut impl Progress,
    ) -> Result<(Image, Vec<f32>)> {
        let Tiling { rows, columns } = &self.tiling;
        let (at_once, taps) = (channels_at_once(self.size) as usize, psf.centred(self.psf_side));
        // Lazy zeros would fault twice a page, as they were first read and then written.
        let zeros = rayon::iter::repeat_n(0.0, image.samples().len()).with_min_len(PIECE).collect();
        let mut result = Image::new(self.size, zeros)?.with_encoding(image.encoding);
        let (mut spare, mut sums, mut earlier) = (Vec::new(), vec![0.0; self.outputs[1].len as usize], None);
        let mut collect = async |done: Option<(Place<'_>, Reading<'_>)>| {
            let Some((place, reading)) = done else { return Ok(()) };
            let take = |arrays: &[&[f32]]| {
                let &[tile, numbers] = arrays else { unreachable!("there are two outputs") };
                place.scatter(tile, &mut result);
                sums.iter_mut().zip(numbers).for_each(|(sum, number)| *sum += number);
            };
            reading.finish(take).await
        };
        let passes = self.passes();
        for pass in 0..passes {
            let (tile_index, first_channel) = (pass % self.tiles(), pass / self.tiles() * at_once);
            let index = [tile_index / columns.starts.len(), tile_index % columns.starts.len()];
            let place =
                Place { axes: [rows, columns], index, channels: first_channel..first_channel + at_once };
            if with_holes.is_some() || !self.all_seen {
                self.all_seen = false;
                let seen = match with_holes {
                    Some(image) => (place.gather(image, &mut spare).chunks(at_once))
                        .map(|pixel| f32::from(pixel.iter().all(|v| v.is_finite())))
                        .collect(),
                    None => vec![1.0; self.inputs[3].len as usize],
                };
                self.plan.write(&[(self.inputs[3], &seen)]).await?;
                self.all_seen = with_holes.is_none();
            }
            let values: [&[f32]; 3] =
                [place.gather(image, &mut spare), &taps, &scalars(place.channels.clone())];
            self.plan.write(&Vec::from_iter(self.inputs.into_iter().zip(values))).await?;
            // A GPU starts on this tile while the host adds up the last.
            let mut progress = |share| progress((pass as f32 + share) / passes as f32);
            try_zip(self.plan.run(&mut progress), collect(earlier.take())).await?;
            earlier = Some((place, self.plan.start_reading(&self.outputs).await?));
            collect(earlier.take_if(|(_, reading)| !reading.can_wait())).await?;
        }
        collect(earlier).await?;
        if !all_finite(result.samples()) {
            let greatest = image.samples().iter().fold(0.0, |greatest, sample| sample.abs().max(greatest));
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
        Ok((result, sums.into_iter().map(|sum| sum / passes as f32).collect()))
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
) -> (Program, [Storage; 4], [Storage; 2]) {
    let (frame, corner, canvas) =
        (tiling.both(|a| a.frame), tiling.both(|a| a.margin), tiling.both(|a| a.canvas));
    let graph = Graph::default();
    let tile =
        graph.input(Shape::new(1, channels_at_once(request.size), frame[0], frame[1]), Layout::Interleaved);
    let psf = graph.input(Shape::new(1, 1, request.psf_side, request.psf_side), Layout::Planes);
    let scalars = graph.input(Shape::SCALAR.with_channels(scalars), Layout::Planes);
    let known = graph.input(tile.shape().with_channels(1), Layout::Planes);
    let seen = known.pad(corner, canvas, Border::Zero);
    let samples = tile.pad(corner, canvas, Border::Nearest);
    let (result, number) = record(Canvas { samples, seen, psf, scalars });
    let outputs = [result.crop(corner, frame).output(Layout::Interleaved), number.output(Layout::Planes)];
    let Compiled { program, storage } = target.compile(&graph);
    (program, [tile, psf, scalars, known].map(|input| storage[&input.id()]), outputs.map(|id| storage[&id]))
}
