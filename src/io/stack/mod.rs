//! A file as volumes: one for each channel and time point.

mod layout;
mod spool;

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

pub use self::layout::Series;
use self::spool::Spool;
use super::{Axes, Document, Format, OutputDepth, Picture, Raster, cannot_write, in_file};
use super::{interleave, notes, storage, tiff, write_atomically_with};
use crate::error::ensure;
use crate::image::Store;
use crate::image::statistics::{Extremes, Spread};
use crate::{Extent, Image, Optics, Psf, Region, Result, Size, Volume};

/// The z-stacks of a file. A TIFF is read and written page by page, so it may be larger than memory.
///
/// ```no_run
/// # async fn restore(pipeline: &mut unsmear::Pipeline) -> unsmear::Result<()> {
/// use std::ops::ControlFlow;
/// use std::path::Path;
/// use unsmear::{VolumeProblem, io::Stack};
///
/// let mut stack = Stack::read(Path::new("cells.ome.tiff"), None, Path::new("."))?;
/// for series in stack.series().to_vec() {
///     let volume = stack.volume(&series)?;
///     let psf = stack.optics(&series).to_psf(volume.extent())?;
///     let problem = VolumeProblem::new(&volume, &psf);
///     let statistics = pipeline.analyse_volume(problem).await?;
///     let restored = pipeline.restore_volume(problem, &statistics, |_| ControlFlow::Continue(())).await?;
///     stack.replace(&series, &restored.volume, &restored.report.to_string())?;
/// }
/// stack.write(Path::new("sharp.ome.tiff"))?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Stack {
    /// All but the samples. Each has one pixel in their place.
    pages: Vec<Picture>,
    /// Of a page.
    size: Size,
    planes: Volume,
    series: Vec<Series>,
}

/// A stack's pages, as they come.
struct Collector {
    pages: Vec<Picture>,
    size: Option<Size>,
    store: Box<dyn Store>,
    len: u64,
}

impl Collector {
    fn new(store: impl Store + 'static) -> Self {
        Self { pages: Vec::new(), size: None, store: Box::new(store), len: 0 }
    }

    fn add(&mut self, mut page: Picture) -> Result<()> {
        let size = page.image.size();
        ensure!(size == *self.size.get_or_insert(size), "its pages differ in size, so they are no z-stack");
        for plane in page.image.split(size.channels) {
            self.store.write(self.len, plane.samples())?;
            self.len += plane.samples().len() as u64;
        }
        page.image = page.image.crop(0, 0, 1, 1)?;
        self.pages.push(page);
        Ok(())
    }

    fn finish(self) -> Result<Stack> {
        let Self { pages, store, .. } = self;
        let size = self.size.expect("a file has a page");
        let extent =
            Extent { width: size.width, height: size.height, depth: pages.len() as u32 * size.channels };
        let encoding = pages[0].image.encoding;
        let series = layout::of(&pages, size)?;
        Ok(Stack { pages, size, planes: Volume::in_store(extent, store).with_encoding(encoding), series })
    }
}

impl Stack {
    /// From a file that is in memory.
    ///
    /// # Errors
    ///
    /// Fails if its pages are no z-stack.
    pub fn new(document: Document) -> Result<Self> {
        let mut collector = Collector::new(Vec::new());
        document.pages.into_iter().try_for_each(|page| collector.add(page))?;
        collector.finish()
    }

    /// Reads a file. A large one's samples go to nameless files in `folder`.
    ///
    /// # Errors
    ///
    /// As for [`Document::decode_with_axes`] and [`Self::new`].
    pub fn read(path: &Path, axes: Option<&Axes>, folder: &Path) -> Result<Self> {
        let mut collector = Collector::new(Spool::new(folder));
        let Some(mut file) = open_tiff(path) else {
            let document = Document::decode_with_axes(path, &super::read(path)?, axes)?;
            return Self::new(document).map_err(|error| in_file(path, error));
        };
        let read = || {
            let description = tiff::each_page(&mut file, Extent::MAX_VOXELS, |page| collector.add(page))?;
            description.annotate(&mut collector.pages);
            axes.iter().try_for_each(|axes| axes.label(&mut collector.pages))?;
            collector.finish()
        };
        read().map_err(|error| in_file(path, error))
    }

    /// If a file says that it is a z-stack, what it says of the optics of each channel. It is not read
    /// beyond that.
    pub fn stated_optics(path: &Path) -> Option<Vec<Optics>> {
        tiff::description(&mut open_tiff(path)?)?.optics_of_stack()
    }

    /// Its volumes, by channel and then by time.
    pub fn series(&self) -> &[Series] {
        &self.series
    }

    /// The index of the first of those that a page is part of.
    pub fn series_of(&self, page: usize) -> usize {
        let plane = page as u32 * self.size.channels;
        self.series.iter().position(|series| series.planes.contains(&plane)).unwrap_or(0)
    }

    /// The dimensions of a volume.
    pub fn extent(&self, series: &Series) -> Extent {
        Extent { depth: series.planes.len() as u32, ..self.planes.extent() }
    }

    /// What the file says of how a volume was taken.
    pub fn optics(&self, series: &Series) -> Optics {
        self.pages[(series.planes[0] / self.size.channels) as usize].optics
    }

    /// A copy of one volume.
    ///
    /// # Errors
    ///
    /// Fails if there is no room for it.
    pub fn volume(&self, series: &Series) -> Result<Volume> {
        let extent = self.extent(series);
        self.planes.derived(extent, |slice| self.planes.slice(series.planes[slice as usize]))
    }

    /// Of a channel's time points, the one with the most contrast, whose settings all should share.
    ///
    /// # Errors
    ///
    /// Fails if the samples cannot be read.
    pub fn reference(&self, channel: u32) -> Result<&Series> {
        let mut best = (f64::MIN, &self.series[0]);
        let times = Vec::from_iter(self.series.iter().filter(|series| series.channel == channel));
        if let [only] = times[..] {
            return Ok(only);
        }
        for series in times {
            let mut contrast = 0.0;
            for &plane in &series.planes {
                contrast += Spread::of_channels(&self.planes.slice(plane)?)[0].variance();
            }
            best = if contrast > best.0 { (contrast, series) } else { best };
        }
        Ok(best.1)
    }

    /// Puts a volume in the place of one. `history` says what was done, for formats that keep a log.
    ///
    /// # Errors
    ///
    /// Fails if its extent is another.
    pub fn replace(&mut self, series: &Series, volume: &Volume, history: &str) -> Result<()> {
        let extent = self.extent(series);
        ensure!(volume.extent() == extent, "a volume of {} cannot replace one of {extent}", volume.extent());
        for (&plane, slice) in series.planes.iter().zip(volume.slices()) {
            self.planes.set_band(plane, 0, &slice?)?;
        }
        let log = &mut self.pages[(series.planes[0] / self.size.channels) as usize].history;
        *log = Some(log.iter().map(String::as_str).chain([history]).collect::<Vec<_>>().join("\n"));
        Ok(())
    }

    /// The same file cut down to a region of each page, as by [`Picture::crop`].
    ///
    /// # Errors
    ///
    /// Fails if the region is not inside the pages.
    pub fn cropped(&self, region: Region) -> Result<Self> {
        let Region { left, top, width, height } = region;
        region.ensure_inside(self.size)?;
        let extent = Extent { width, height, ..self.planes.extent() };
        let mut collector =
            Collector { store: self.planes.blank(extent)?.into_store(), ..Collector::new(Vec::new()) };
        for index in 0..self.pages.len() {
            let mut page = self.page(index)?;
            page.crop(left, top, width, height)?;
            collector.add(page)?;
        }
        collector.finish()
    }

    /// Says what type of sample it is to be written as.
    pub fn set_output_depth(&mut self, depth: OutputDepth) {
        self.pages.iter_mut().for_each(|page| page.output_depth = depth);
    }

    /// This stack of beads, or of a computed PSF, as the PSF of another's volume: that of its channel, on
    /// its voxels and the same way up, and repaired as by [`Psf::from_beads`] unless it is to be `as_is`.
    /// `optics` are the volume's. There is a note on each change.
    ///
    /// # Errors
    ///
    /// As for [`Psf::from_beads`], or if the two have different numbers of channels.
    pub fn psf_for(
        &self,
        stack: &Self,
        series: &Series,
        optics: Optics,
        as_is: bool,
    ) -> Result<(Psf, Vec<String>)> {
        let [own, wanted] = [self, stack].map(|stack| stack.series[stack.series.len() - 1].channel + 1);
        ensure!(
            own == 1 || own == wanted,
            "it has {own} channels, but the image has {wanted}; give one, or one for each"
        );
        let source = self.reference(series.channel % own)?;
        let beads = self.volume(source)?;
        let stated = self.optics(source);
        let zoom =
            |own: Option<f64>, other: Option<f64>| own.zip(other).map_or(1.0, |(own, other)| other / own);
        let [down, across] =
            [0, 1].map(|axis| zoom(stated.pixel.map(|p| p[axis]), optics.pixel.map(|p| p[axis])));
        let (psf, notes) = match as_is {
            true => (Psf::from_slices(beads.extent(), &beads.to_samples()?)?, Vec::new()),
            false => Psf::from_beads(&beads, [zoom(stated.spacing, optics.spacing), down, across])?,
        };
        Ok((stack.pages[0].orient(&psf, Some(&self.pages[0])), notes))
    }

    /// A page of zeros, to fit masks to.
    ///
    /// # Errors
    ///
    /// Fails only if a page is too large to have been read.
    pub fn blank_page(&self) -> Result<Picture> {
        let size = self.planes.extent().slice();
        Ok(self.picture_of(Image::new(size, vec![0.0; size.samples()?])?))
    }

    /// A picture for the screen, the way up that its pages are.
    pub fn picture_of(&self, image: Image) -> Picture {
        self.pages[0].of_own_psf(image, super::Depth::U8)
    }

    fn page(&self, index: usize) -> Result<Picture> {
        let first = index as u32 * self.size.channels;
        let mut planes = Vec::new();
        for plane in first..first + self.size.channels {
            planes.extend(self.planes.slice(plane)?.into_samples());
        }
        let image = interleave(self.size, planes)?.with_encoding(self.pages[index].image.encoding);
        Ok(Picture { image, ..self.pages[index].clone() })
    }

    /// All its pages, in memory.
    ///
    /// # Errors
    ///
    /// Fails if they are over [`Size::MAX_SAMPLES`].
    pub fn to_document(&self) -> Result<Document> {
        self.ensure_fits_memory()?;
        Ok(Document { pages: (0..self.pages.len()).map(|index| self.page(index)).collect::<Result<_>>()? })
    }

    fn ensure_fits_memory(&self) -> Result<()> {
        let most = Size::MAX_SAMPLES;
        ensure!(
            self.planes.extent().voxels()? <= most,
            "only TIFF holds over {most} samples; write .tif instead"
        );
        Ok(())
    }

    /// Checks that it could be written in a format.
    ///
    /// # Errors
    ///
    /// As for [`Format::ensure_holds`].
    pub fn ensure_fits(&self, format: Format) -> Result<()> {
        format.ensure_holds(&Document { pages: self.pages.clone() })?;
        if format == Format::Tiff { Ok(()) } else { self.ensure_fits_memory() }
    }

    /// As [`Document::write`].
    ///
    /// # Errors
    ///
    /// As for that.
    pub fn write(&self, path: &Path) -> Result<Vec<String>> {
        if Format::of(path)? != Format::Tiff {
            return self.to_document()?.write(path);
        }
        self.ensure_fits(Format::Tiff).map_err(|error| cannot_write(path, error))?;
        let outlines =
            (0..self.pages.len()).map(|index| outline(self.page(index)?)).collect::<Result<Vec<_>>>()?;
        let storages = storage::choose(&outlines, Format::Tiff);
        let raster = |(page, &storage)| Raster::sized(page, self.size, Format::Tiff, storage);
        let rasters = Vec::from_iter(outlines.iter().zip(&storages).map(raster));
        let pixels = |index: usize| {
            let page = self.page(index)?;
            let whole = Raster::new(&page, Format::Tiff, storages[index]);
            let pixels = tiff::pixels(&whole);
            rasters[index].count_as(&whole);
            Ok(pixels)
        };
        write_atomically_with(path, |file| {
            let mut file = BufWriter::new(file);
            tiff::write(&mut file, &rasters, pixels).map_err(std::io::Error::other)?;
            file.flush()
        })?;
        Ok(notes::of(&rasters, Format::Tiff))
    }
}

/// A page with only the samples that decide its type: the least, the greatest, and any that is not finite.
fn outline(mut page: Picture) -> Result<Picture> {
    let (least, most) = Extremes::of_all(&Extremes::of_channels(&page.image)).span();
    let odd = page.image.samples().iter().copied().find(|sample| !sample.is_finite());
    let size = Size { width: 3, height: 1, ..page.image.size() };
    let samples = [least, most, odd.unwrap_or(least)].repeat(size.channels as usize);
    page.image = Image::new(size, samples)?.with_encoding(page.image.encoding);
    Ok(page)
}

/// Any trouble is left for the usual reading to explain. A pipe is not opened, since it can be read only once.
fn open_tiff(path: &Path) -> Option<BufReader<File>> {
    if Format::is_raw(path) {
        return None;
    }
    let mut file = BufReader::new(File::open(Some(path).filter(|path| path.is_file())?).ok()?);
    let mut start = [0; 16];
    file.read_exact(&mut start).and_then(|()| file.rewind()).ok()?;
    (Format::of_contents(&start).ok()? == Format::Tiff).then_some(file)
}
