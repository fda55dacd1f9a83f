//! NumPy's NPY, holding `[height, width]` or `[height, width, channels]`.

use half::f16;
use npyz::{DType, NpyFile, NpyHeader, Order, TypeChar, WriterBuilder};

use super::{Claims, Depth, Picture, Raster, damaged, refused};
use crate::error::ensure;
use crate::{Error, Image, Result};

/// More channels than this, and more than there are rows, means that the axes are swapped.
const MOST_PLAUSIBLE_CHANNELS: u64 = 16;

pub fn decode(mut bytes: &[u8]) -> Result<Picture> {
    let header = NpyHeader::from_reader(&mut bytes).map_err(damaged)?;
    let [height, width, channels] = match *header.shape() {
        [height, width] => [height, width, 1],
        [height, width, channels] => [height, width, channels],
        ref shape => {
            return Err(Error::Input(format!("its shape is {shape:?}, but an image is [H, W] or [H, W, C]")));
        }
    };
    let size = Claims::default().add(width, height, channels)?;
    ensure!(
        channels <= MOST_PLAUSIBLE_CHANNELS.max(height.min(width)),
        "its shape is {:?}, which looks like [C, H, W]; put the channels last, as numpy.moveaxis(array, 0, -1) does",
        header.shape()
    );
    let dtype = header.dtype();
    let unsupported =
        || Error::Input(format!("it holds {}, not real numbers; save it as float32", dtype.descr()));
    let DType::Plain(scalar) = &dtype else { return Err(unsupported()) };
    let order = header.order();
    ensure!(
        bytes.len() as u64 / scalar.size_field().max(1) >= header.len(),
        "it is cut short; save it again"
    );

    let file = NpyFile::with_header(header, bytes);
    let (depth, mut samples) = match (scalar.type_char(), scalar.size_field()) {
        (TypeChar::Bool, 1) => (Depth::F32, read(file, |v: bool| f32::from(v))?),
        (TypeChar::Uint, 1) => (Depth::U8, read(file, |v: u8| f32::from(v))?),
        (TypeChar::Uint, 2) => (Depth::U16, read(file, |v: u16| f32::from(v))?),
        (TypeChar::Uint, 4) => (Depth::U32, read(file, |v: u32| v as f32)?),
        (TypeChar::Uint, 8) => (Depth::U64, read(file, |v: u64| v as f32)?),
        (TypeChar::Int, 1) => (Depth::I8, read(file, |v: i8| f32::from(v))?),
        (TypeChar::Int, 2) => (Depth::I16, read(file, |v: i16| f32::from(v))?),
        (TypeChar::Int, 4) => (Depth::I32, read(file, |v: i32| v as f32)?),
        (TypeChar::Int, 8) => (Depth::I64, read(file, |v: i64| v as f32)?),
        (TypeChar::Float, 2) => (Depth::F16, read(file, f16::to_f32)?),
        (TypeChar::Float, 4) => (Depth::F32, read(file, |v: f32| v)?),
        (TypeChar::Float, 8) => (Depth::F64, read(file, |v: f64| v as f32)?),
        _ => return Err(unsupported()),
    };
    if order == Order::Fortran {
        let [height, width, channels] = [height, width, channels].map(|len| len as usize);
        let at = |i: usize| (i % channels * width + i / channels % width) * height + i / channels / width;
        samples = (0..samples.len()).map(|i| samples[at(i)]).collect();
    }
    Ok(Picture::new(Image::new(size, samples)?.with_encoding(depth.encoding()), depth))
}

fn read<T: npyz::Deserialize>(file: NpyFile<&[u8]>, convert: fn(T) -> f32) -> Result<Vec<f32>> {
    file.data().map_err(damaged)?.map(|value| value.map(convert).map_err(damaged)).collect()
}

pub fn encode(raster: &Raster<'_>) -> Result<Vec<u8>> {
    let (size, depth) = (raster.size, raster.depth);
    let order = if cfg!(target_endian = "little") { '<' } else { '>' };
    let kind = if depth.is_float() {
        'f'
    } else if depth.is_unsigned() {
        'u'
    } else {
        'i'
    };
    let scalar = format!("{}{kind}{}", if depth.bytes() == 1 { '|' } else { order }, depth.bytes())
        .parse()
        .map_err(refused)?;
    let shape = [size.height, size.width, size.channels].map(u64::from);
    let options = npyz::WriteOptions::new_header_only().dtype(DType::Plain(scalar));
    let mut bytes = options
        .shape(&shape[..if size.channels == 1 { 2 } else { 3 }])
        .writer(Vec::new())
        .write_header_only()
        .map_err(refused)?;
    bytes.extend(raster.pixels());
    Ok(bytes)
}
