//! NumPy's NPY: an image, or with named axes a stack of them.

use npyz::{DType, NpyHeader, Order, TypeChar, WriterBuilder};

use super::depth::Narrower;
use super::picture::{Channel, Layer, Native};
use super::{Axes, Claims, Depth, Picture, Raster, damaged, refused};
use crate::error::ensure;
use crate::{Error, Image, Result, Size};

/// The array that a page is part of.
#[derive(Clone, Debug)]
pub struct Array {
    axes: Axes,
    shape: Vec<usize>,
}

impl Array {
    pub fn pages(&self) -> usize {
        self.axes.of_pages().into_iter().map(|axis| self.shape[axis]).product()
    }

    /// Where each sample of each page lies, if the array's axes are in this order, the slowest first.
    fn places(&self, order: &[usize]) -> impl Iterator<Item = usize> {
        let stride = |axis| {
            order.iter().rev().take_while(|&&other| other != axis).map(|&other| self.shape[other]).product()
        };
        let steps: Vec<[usize; 2]> =
            self.axes.as_pages_lie().into_iter().rev().map(|axis| [self.shape[axis], stride(axis)]).collect();
        let place = move |index: usize| {
            let step = |[rest, place]: [usize; 2], &[len, stride]: &[usize; 2]| {
                [rest / len, place + rest % len * stride]
            };
            steps.iter().fold([index, 0], step)[1]
        };
        (0..self.shape.iter().product()).map(place)
    }

    /// A page's place along an axis, and that axis's length.
    fn place_along(&self, letter: char, page: usize) -> Option<[u32; 2]> {
        let axis = self.axes.position(letter)?;
        let faster = self.axes.of_pages().into_iter().filter(|&other| other > axis);
        let run: usize = faster.map(|other| self.shape[other]).product();
        Some([page / run % self.shape[axis], self.shape[axis]].map(|number| number as u32))
    }

    fn channel_of(&self, page: usize) -> Option<Channel> {
        let [index, count] = self.place_along('C', page).or((self.pages() > 1).then_some([0, 1]))?;
        Some(Channel { index, count })
    }

    fn layer_of(&self, page: usize) -> Layer {
        self.place_along('Z', page).map_or(Layer::Other, |[slice, _]| Layer::Slice(slice))
    }
}

pub fn decode(mut bytes: &[u8], axes: Option<&Axes>) -> Result<Vec<Picture>> {
    let header = NpyHeader::from_reader(&mut bytes).map_err(damaged)?;
    let shape = header.shape();
    let axes = axes.map_or_else(|| Axes::guess(shape), |axes| Ok(axes.clone()))?;
    ensure!(
        axes.count() == shape.len(),
        "its shape is {shape:?}, so {axes} cannot be its axes; give a letter for each"
    );
    let len = |letter| axes.position(letter).map_or(1, |axis| shape[axis]);
    let mut claims = Claims::default();
    let size = claims.add(len('X'), len('Y'), len('S'))?;
    let pages = axes.of_pages().into_iter().fold(1u64, |pages, axis| pages.saturating_mul(shape[axis]));
    ensure!(pages > 0, "its shape is {shape:?}, which is empty");
    claims.add_more(size, u32::try_from(pages - 1).unwrap_or(u32::MAX))?;

    let (stored, depth, is_swapped) = kind(&header.dtype())?;
    let bytes = bytes.get(..header.len() as usize * stored.bytes());
    let bytes = bytes.ok_or_else(|| Error::Input("it is cut short; save it again".into()))?;
    let mut narrower = Narrower::default();
    let mut samples = stored.load(bytes, is_swapped, &mut narrower);
    narrower.finish()?;

    let array = Array { axes, shape: shape.iter().map(|&len| len as usize).collect() };
    let mut order = Vec::from_iter(0..shape.len());
    if header.order() == Order::Fortran {
        order.reverse();
    }
    if order != array.axes.as_pages_lie() {
        samples = array.places(&order).map(|place| samples[place]).collect();
    }
    let planes = if pages == 1 {
        vec![samples]
    } else {
        samples.chunks(size.samples()?).map(<[f32]>::to_vec).collect()
    };
    let page = |(index, samples)| {
        let picture = Picture::new(Image::new(size, samples)?.with_encoding(depth.encoding()), depth);
        let native = Native::Npy(array.clone());
        Ok(Picture { native, channel: array.channel_of(index), layer: array.layer_of(index), ..picture })
    };
    planes.into_iter().enumerate().map(page).collect()
}

/// The type that the samples are stored as, the one to write them as, and whether their bytes are
/// the other way round.
fn kind(dtype: &DType) -> Result<(Depth, Depth, bool)> {
    let unsupported =
        || Error::Input(format!("it holds {}, not real numbers; save it as float32", dtype.descr()));
    let DType::Plain(scalar) = dtype else { return Err(unsupported()) };
    if scalar.type_char() == TypeChar::Bool {
        return Ok((Depth::U8, Depth::F32, false));
    }
    let name = scalar.to_string();
    let depth =
        Depth::ALL.into_iter().find(|&depth| name[1..] == descr(depth)[1..]).ok_or_else(unsupported)?;
    Ok((depth, depth, name != descr(depth)))
}

/// NumPy's name for a type in the machine's byte order.
fn descr(depth: Depth) -> String {
    let order = match depth.bytes() {
        1 => '|',
        _ if cfg!(target_endian = "little") => '<',
        _ => '>',
    };
    let kind = match depth {
        _ if depth.is_float() => 'f',
        _ if depth.is_unsigned() => 'u',
        _ => 'i',
    };
    format!("{order}{kind}{}", depth.bytes())
}

pub fn shape(mut bytes: &[u8]) -> Option<Vec<u64>> {
    Some(NpyHeader::from_reader(&mut bytes).ok()?.shape().to_vec())
}

pub fn header(depth: Depth, shape: impl Iterator<Item = u64>) -> Result<Vec<u8>> {
    let options =
        npyz::WriteOptions::new_header_only().dtype(DType::Plain(descr(depth).parse().map_err(refused)?));
    options.shape(&Vec::from_iter(shape)).writer(Vec::new()).write_header_only().map_err(refused)
}

/// `Format::ensure_holds` has checked that several pages are those of one array.
pub fn encode(rasters: &[Raster<'_>]) -> Result<Vec<u8>> {
    let Size { width, height, channels } = rasters[0].size;
    let depth = rasters[0].depth;
    let mut array = match &rasters[0].picture.native {
        Native::Npy(array) if array.pages() == rasters.len() => array.clone(),
        _ if channels == 1 => Array { axes: "YX".parse()?, shape: vec![0; 2] },
        _ => Array { axes: "YXS".parse()?, shape: vec![0; 3] },
    };
    for (letter, len) in [('Y', height), ('X', width), ('S', channels)] {
        array.axes.position(letter).into_iter().for_each(|axis| array.shape[axis] = len as usize);
    }
    let mut bytes = header(depth, array.shape.iter().map(|&len| len as u64))?;
    let start = bytes.len();
    rasters.iter().for_each(|raster| bytes.extend(raster.pixels()));
    let len = array.shape.iter().product::<usize>() * depth.bytes();
    ensure!(bytes.len() - start == len, "its pages no longer make up one array; write .tif or .fits instead");

    let order = Vec::from_iter(0..array.shape.len());
    if order != array.axes.as_pages_lie() {
        let pages = bytes[start..].to_vec();
        for (sample, place) in pages.chunks(depth.bytes()).zip(array.places(&order)) {
            bytes[start + place * depth.bytes()..][..sample.len()].copy_from_slice(sample);
        }
    }
    Ok(bytes)
}
