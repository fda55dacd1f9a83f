//! Restoring frames that are on the host's device already, inside the host's own commands.

mod surface;
mod transfer;

pub use surface::{Alpha, Surface};
use transfer::{Part, Pixels, Transfer};
use wgpu::TextureUsages;

use super::analysis::{Group, Kind, Overview, Patches, Questions, Statistics, Survey};
use super::options::{Light, Options};
use super::recording::{self, Subject, Task, Usage};
use super::restorer::ensure_psf_within;
use super::settings::Settings;
use super::solver::{Budget, Solver};
use super::tiling::Axis;
use crate::engine::{Context, Plan};
use crate::error::{Error, Result, ensure};
use crate::gpu;
use crate::image::{Encoding, Image, Size};
use crate::program::Cost;
use crate::psf::Psf;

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
    /// The settings of every frame, unless each is measured.
    fixed: Option<Group>,
    survey: Survey,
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
        Self::prepare(context, size, psf_side, alpha, options, None).await
    }

    /// The same, but every frame gets the settings that [`Pipeline::analyse`](crate::Pipeline::analyse)
    /// found for an image. That gives just the picture that the image would, on stars too, and a
    /// series does not flicker. An 8-bit frame's 1 is that image's full scale.
    ///
    /// # Errors
    ///
    /// As for [`Self::new`], or if the image's channels were to be restored apart.
    pub async fn with_statistics(
        context: &Context,
        size: Size,
        psf_side: u32,
        alpha: Alpha,
        options: &Options,
        statistics: &Statistics,
    ) -> Result<Self> {
        let group = statistics.groups.first().filter(|group| group.channels == size.channels);
        ensure!(
            group.is_some() && statistics.groups.len() == 1,
            "a frame of {size} needs the statistics of as many channels together; restore others as grey frames"
        );
        Self::prepare(context, size, psf_side, alpha, options, group.cloned()).await
    }

    async fn prepare(
        context: &Context,
        size: Size,
        psf_side: u32,
        alpha: Alpha,
        options: &Options,
        fixed: Option<Group>,
    ) -> Result<Self> {
        let gpu = context.gpu().ok_or_else(|| {
            let advice = "make the context with `Context::from_device`, or use a `Restorer`";
            Error::Input(format!("frames are restored on the device that has them, not the CPU; {advice}"))
        })?;
        options.validate()?;
        super::ensure_can_prepare(size, psf_side)?;
        ensure!(!options.confidence, "frames have no map of confidence; use a `Pipeline` for one");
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
        let measured = Questions { moments: true, has_holes: true, ..Questions::of(options) };
        let survey =
            Survey::new(context, Patches::of(size), if fixed.is_some() { Questions::NONE } else { measured })
                .await?;
        let kind = fixed.as_ref().map_or(Kind::Plain, |group| group.kind);
        let task = Task {
            subject: Subject::Image { size, psf_side },
            boundary: options.boundary,
            kind,
            has_holes: true,
        };
        let budget = Budget { bytes: options.budget(context), spent: survey.plan.cost().peak_memory };
        let usage = Usage { is_repeated: true, reports: false };
        let solver = task.plan(context, options, None, options.network().as_ref(), budget, usage).await?;
        Ok(Self {
            gpu: gpu.clone(),
            size,
            psf_side,
            alpha,
            prepared: options.clone(),
            fixed,
            survey,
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
        self.bind(source.into(), destination.into(), None).await
    }

    /// The same with a grey texture that says where to restore: fully at 1, and not at all at 0.
    ///
    /// # Errors
    ///
    /// As for [`Self::route`], or if the mask is not a source's of one channel.
    pub async fn masked_route<'a>(
        &self,
        source: impl Into<Surface<'a>>,
        destination: impl Into<Surface<'a>>,
        mask: &'a wgpu::Texture,
    ) -> Result<Route> {
        let destination = destination.into();
        Surface::from(mask).check(
            "mask",
            Size { channels: 1, ..self.size },
            TextureUsages::TEXTURE_BINDING,
        )?;
        ensure!(destination != mask.into(), "a mask cannot be the destination too");
        self.bind(source.into(), destination, Some(mask)).await
    }

    async fn bind(
        &self,
        source: Surface<'_>,
        destination: Surface<'_>,
        mask: Option<&wgpu::Texture>,
    ) -> Result<Route> {
        source.check("source", self.size, TextureUsages::TEXTURE_BINDING)?;
        destination.check("destination", self.size, TextureUsages::RENDER_ATTACHMENT)?;
        ensure!(source != destination, "a frame cannot be restored in place; give another destination");
        let device = self.gpu.device();
        let pixels = Pixels { source, channels: self.size.channels, alpha: self.alpha };
        let (patches, _) = on_device(&self.survey.plan).locate(self.survey.samples);
        let (tile, _) = on_device(&self.solver.plan).locate(self.solver.ports.samples);
        let (result, _) = on_device(&self.solver.plan).locate(self.solver.ports.outputs[0]);
        let (tiles, results) = self.parts();
        let bind = || Route {
            patches: Transfer::load(device, pixels, patches, &self.patches()),
            tiles: Transfer::load(device, pixels, tile, &tiles),
            results: Transfer::store(device, pixels, result, destination, mask, &results),
            encoding: source.encoding(),
            owner: tile.clone(),
        };
        self.gpu.checked(bind).await
    }

    /// What the survey reads.
    fn patches(&self) -> Vec<Part> {
        if self.fixed.is_some() {
            return Vec::new();
        }
        let Patches { tops, lefts, extent: [height, width], .. } = Patches::of(self.size);
        let frame = [self.size.width, self.size.height];
        let corners = tops.iter().flat_map(|&top| lefts.iter().map(move |&left| [left, top]));
        let part = |(index, corner)| Part {
            frame,
            corner,
            size: [width, height],
            first: index * width * height,
            pitch: width,
        };
        (0..).zip(corners).map(part).collect()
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
    /// Fails if the PSF is too large or varies, or an option differs that shapes the work. The weights, the
    /// memory and the precision stay as they were prepared.
    pub fn set(&mut self, psf: &Psf, options: &Options) -> Result<()> {
        options.validate()?;
        ensure_psf_within(psf, self.psf_side.into())?;
        ensure!(!psf.varies(), "a frame takes one PSF; for one that varies, use a `Pipeline`");
        let shape = |of: &Options| (of.method, of.boundary, of.light, of.lambda.is_some());
        let algorithm =
            recording::algorithm(options, self.fixed.as_ref().map_or(Kind::Plain, |group| group.kind));
        let fits = options.most_iterations(algorithm) <= self.prepared.most_iterations(algorithm)
            && (Questions::of(&self.prepared).noise || !Questions::of(options).noise);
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
        let ports = &self.solver.ports;
        let plan = on_device(&self.solver.plan);
        ensure!(
            route.owner == *plan.locate(ports.samples).0,
            "that route is another restorer's; make one with this"
        );
        let Some((psf, options)) = &self.wanted else {
            return Err(Error::Input("set a PSF before the first frame".into()));
        };
        if self.sent_for.replace(route.encoding) != Some(route.encoding) {
            let expected = expected(self.fixed.as_ref(), route.encoding, psf, options);
            for (storage, values) in self.survey.inputs(expected, psf, false) {
                on_device(&self.survey.plan).queue_write(storage, 0, &values);
            }
            plan.queue_write(ports.psf, 0, &psf.centred(self.psf_side));
        }
        (0..route.patches.len()).for_each(|index| route.patches.encode(encoder, index));
        let survey = on_device(&self.survey.plan);
        survey.encode_whole(encoder);
        let (from, start) = survey.locate(self.survey.settings);
        let (to, offset) = plan.locate(ports.scalars);
        encoder.copy_buffer_to_buffer(from, start, to, offset, ports.scalars.bytes());
        for index in 0..route.tiles.len() {
            route.tiles.encode(encoder, index);
            plan.encode_whole(encoder);
            route.results.encode(encoder, index);
        }
        Ok(())
    }

    /// What a frame costs, but for reading and writing its pixels.
    pub fn cost(&self) -> Cost {
        self.solver.cost().plus(self.survey.plan.cost())
    }
}

fn on_device(plan: &Plan) -> &gpu::Plan {
    plan.on_gpu().expect("frames are planned only on a device")
}

/// The settings before a frame's survey.
fn expected(fixed: Option<&Group>, encoding: Encoding, psf: &Psf, options: &Options) -> Settings<f32> {
    let Some(group) = fixed else {
        // Levels cannot wait for a frame, so they are those of one that runs from 0 to 1.
        let nominal =
            Image::new(Size { width: 2, height: 1, channels: 1 }, vec![0.0, 1.0]).expect("two pixels");
        let overview = Overview::of(nominal.with_encoding(encoding));
        return Group::expected(&overview, [1.0; 3], psf, options).settings.with_options(options, psf);
    };
    let unit = group.full_scale.filter(|_| encoding.full_scale.is_some()).unwrap_or(1.0);
    let settings =
        Settings { zero: group.settings.zero / unit, range: group.settings.range / unit, ..group.settings };
    settings.with_options(options, psf).with_padding(group.has_padding)
}
