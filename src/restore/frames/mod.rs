//! Restoring frames that are on the host's device already, inside the host's own commands.

mod meter;
mod surface;
mod transfer;

use meter::Meter;
pub use surface::{Alpha, Surface};
use transfer::{Part, Pixels, Transfer};
use wgpu::TextureUsages;

use super::solver::{Budget, Canvas, Solver};
use super::tiling::{Axis, Request};
use super::{Light, Options, settings, survey};
use crate::engine::Plan;
use crate::error::ensure;
use crate::graph::Spectrum;
use crate::{Context, Cost, Encoding, Psf, Result, Size, gpu};

/// A method made ready for frames of one size, on the host's device.
///
/// Encoding a frame allocates no buffer, compiles nothing, reads nothing back and never waits. The
/// noise is measured on the device, from each frame. Levels are in the frame's own units, with white
/// at 1.
///
/// ```
/// use unsmear::{Alpha, Context, FrameRestorer, Options, Psf, Size, wgpu};
///
/// async fn sharpen(gpu: &Context, [from, to]: [&wgpu::Texture; 2], psf: &Psf) -> unsmear::Result<()> {
///     let size = Size { width: from.width(), height: from.height(), channels: 3 };
///     let mut restorer = FrameRestorer::new(gpu, size, psf.side(), Alpha::Ignored, &Options::default()).await?;
///     let route = restorer.route(from, to).await?;
///     restorer.set(psf, &Options::default())?;
///
///     let mut encoder = gpu.device().create_command_encoder(&Default::default());
///     restorer.encode(&mut encoder, &route)?;
///     gpu.queue().submit([encoder.finish()]);
///     Ok(())
/// }
/// ```
pub struct FrameRestorer {
    gpu: gpu::Gpu,
    size: Size,
    psf_side: u32,
    alpha: Alpha,
    /// Those that the plans were made for.
    prepared: Options,
    meter: Meter,
    solver: Solver,
    wanted: Option<(Psf, Options)>,
    /// What the settings on the device are for, unless they are out of date.
    sent_for: Option<Encoding>,
}

/// A source and a destination, bound to one [`FrameRestorer`].
pub struct Route {
    patches: Transfer,
    tiles: Transfer,
    results: Transfer,
    encoding: Encoding,
    /// The restorer's input, by which it knows its own routes.
    owner: wgpu::Buffer,
}

impl FrameRestorer {
    /// Prepares for frames of one or three channels, and PSFs of up to `psf_side` pixels.
    ///
    /// A frame cannot stop early, so the classical methods always cost as many iterations as they
    /// could need. Give [`Options::iterations`] to bound that.
    ///
    /// # Errors
    ///
    /// Fails if an option or size is out of range, the job cannot fit the memory budget, or the
    /// context is the CPU.
    pub async fn new(
        context: &Context,
        size: Size,
        psf_side: u32,
        alpha: Alpha,
        options: &Options,
    ) -> Result<Self> {
        let gpu = context.gpu().ok_or_else(|| {
            let advice = "make the context with `Context::from_device`, or use a `Restorer`";
            crate::Error::Input(format!(
                "frames are restored on the device that has them, not the CPU; {advice}"
            ))
        })?;
        super::ensure_can_prepare(size, psf_side, options)?;
        ensure!(size.width.max(size.height) > 1, "a frame of one pixel has nothing to restore");
        ensure!(
            matches!(size.channels, 1 | 3),
            "a frame has 1 or 3 channels besides any alpha, not {}",
            size.channels
        );
        ensure!(
            options.light != Light::Linear || options.models_tone(),
            "only unified follows a frame's tone curve; for linear light, give a float one"
        );
        let prepared = options.with_weights_loaded();
        let meter = Meter::new(context, size, options).await?;
        let request = Request::restoring(options.method, size, options.boundary, psf_side);
        let budget = Budget { bytes: options.budget(context), spent: meter.plan.cost().peak_memory };
        let solver = Solver::new(
            context,
            context.target(options.precision),
            request,
            budget,
            settings::COUNT,
            |canvas| {
                settings::record(&prepared, if alpha == Alpha::Ignored { canvas } else { filled(canvas) })
            },
        )
        .await?;
        Ok(Self {
            gpu: gpu.clone(),
            size,
            psf_side,
            alpha,
            prepared,
            meter,
            solver,
            wanted: None,
            sent_for: None,
        })
    }

    /// Binds a source and a destination, which may differ in kind and format. Keep a route for each
    /// pair that you use.
    ///
    /// # Errors
    ///
    /// Fails if either has the wrong size, format or usage, or they are the same.
    pub async fn route<'a>(
        &self,
        source: impl Into<Surface<'a>>,
        destination: impl Into<Surface<'a>>,
    ) -> Result<Route> {
        let (source, destination) = (source.into(), destination.into());
        source.check("source", self.size, TextureUsages::TEXTURE_BINDING)?;
        destination.check("destination", self.size, TextureUsages::RENDER_ATTACHMENT)?;
        ensure!(source != destination, "a frame cannot be restored in place; give another destination");
        let (device, pixels) =
            (self.gpu.device(), Pixels { source, channels: self.size.channels, alpha: self.alpha });
        let (Solver { plan, inputs: [tile, .., seen], outputs: [result, _], .. }, meter) =
            (&self.solver, &self.meter);
        let plan = on_device(plan);
        let (tiles, results) = self.parts();
        let bind = || Route {
            patches: Transfer::load(
                device,
                pixels,
                meter.patches.map(|array| on_device(&meter.plan).locate(array).0),
                &meter.parts,
            ),
            tiles: Transfer::load(device, pixels, [*tile, *seen].map(|array| plan.locate(array).0), &tiles),
            results: Transfer::store(device, pixels, plan.locate(*result).0, destination, &results),
            encoding: source.encoding(),
            owner: plan.locate(*tile).0.clone(),
        };
        self.gpu.checked(bind).await
    }

    /// What each tile reads, and what it gives back: the pixels that are more its own than another's.
    fn parts(&self) -> (Vec<Part>, Vec<Part>) {
        let spans = |axis: &Axis| {
            Vec::from_iter((0..axis.starts.len()).map(|tile| {
                let own = Vec::from_iter(axis.shares(tile).filter(|&(.., share)| share >= 0.5));
                [
                    axis.starts[tile].rem_euclid(axis.len.into()) as u32,
                    own[0].0 as u32,
                    own[0].1 as u32,
                    own.len() as u32,
                ]
            }))
        };
        let (tiling, frame) = (&self.solver.tiling, [self.size.width, self.size.height]);
        let ([height, pitch], columns) = (tiling.both(|axis| axis.frame), spans(&tiling.columns));
        let pairs =
            spans(&tiling.rows).into_iter().flat_map(|row| columns.iter().map(move |&column| (row, column)));
        let parts = pairs.map(|([top, down, y, rows], [left, across, x, columns])| {
            let tile = Part { frame, corner: [left, top], size: [pitch, height], first: 0, pitch };
            (tile, Part { corner: [x, y], size: [columns, rows], first: down * pitch + across, ..tile })
        });
        parts.unzip()
    }

    /// Sets the PSF and the options for the frames that are submitted from now on.
    ///
    /// # Errors
    ///
    /// Fails if the PSF is too large, or an option differs that shapes the work. The weights, the
    /// memory and the precision stay as they were prepared.
    pub fn set(&mut self, psf: &Psf, options: &Options) -> Result<()> {
        options.validate()?;
        super::ensure_psf_within(psf, self.psf_side.into())?;
        let shape = |of: &Options| (of.method, of.boundary, of.light, of.lambda.is_some());
        let fits = settings::most_iterations(options) <= settings::most_iterations(&self.prepared)
            && (survey::measures_noise(&self.prepared) || !survey::measures_noise(options));
        ensure!(
            shape(options) == shape(&self.prepared) && fits,
            "prepare a new restorer to change the method, boundary or light, to give or stop giving lambda, \
             to stop giving the noise, or for more iterations"
        );
        (self.wanted, self.sent_for) = (Some((psf.clone(), options.clone())), None);
        Ok(())
    }

    /// Appends one frame's work to the host's commands. Changed settings travel through the queue,
    /// so all frames of one submission share the last, and the kind of source that they are for.
    ///
    /// # Errors
    ///
    /// Fails if no PSF has been set, or the route is another restorer's.
    pub fn encode(&mut self, encoder: &mut wgpu::CommandEncoder, route: &Route) -> Result<()> {
        let Solver { plan, inputs: [tile, taps, scalars, _], .. } = &self.solver;
        let plan = on_device(plan);
        ensure!(route.owner == *plan.locate(*tile).0, "that route is another restorer's; make one with this");
        let Some((psf, options)) = &self.wanted else {
            return Err(crate::Error::Input("set a PSF before the first frame".into()));
        };
        if self.sent_for.replace(route.encoding) != Some(route.encoding) {
            self.meter.set(route.encoding, psf, options);
            plan.queue_write(*taps, 0, &psf.centred(self.psf_side));
        }
        (0..route.patches.len()).for_each(|index| route.patches.encode(encoder, index));
        self.meter.encode(encoder, plan.locate(*scalars));
        for index in 0..route.tiles.len() {
            route.tiles.encode(encoder, index);
            plan.encode_whole(encoder);
            route.results.encode(encoder, index);
        }
        Ok(())
    }

    /// What a frame costs, but for reading and writing its pixels.
    pub fn cost(&self) -> Cost {
        self.solver.cost().plus(self.meter.plan.cost())
    }
}

fn on_device(plan: &Plan) -> &gpu::Plan {
    plan.on_gpu().expect("frames are planned only on a device")
}

/// Gives unseen pixels the colour of those nearby, so that the methods start from no false edge.
fn filled(canvas: Canvas<'_>) -> Canvas<'_> {
    let Canvas { samples, seen, psf, .. } = canvas;
    let blur = Spectrum::of(psf, [seen.shape().height, seen.shape().width]);
    let nearby = |x| blur.adjoint().apply(blur.apply(x));
    let mean = (samples * seen).sum_planes() / seen.sum().max(1.0);
    let around = (nearby(samples * seen) + 1e-3 * mean) / (nearby(seen).relu() + 1e-3);
    Canvas { samples: seen.select(samples, around), ..canvas }
}
