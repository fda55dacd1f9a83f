//! OpenEXR, a page for each part. Colour is R, G and B, or else Y, or else every channel; the
//! others, such as depth and IDs, go back unchanged.

use std::io::Cursor;

use exr::meta::BlockDescription;
use exr::meta::MetaData;
use exr::meta::attribute::LevelMode;
use exr::prelude::*;

use super::picture::{Alpha, Native, Rows};
use super::raster::Scaling;
use super::{Claims, Depth, Picture, Raster, damaged, refused};
use crate::error::ensure;
use crate::{Error, Result, Size};

type Channels = AnyChannels<FlatSamples>;

#[derive(Clone, Debug)]
pub struct Part {
    pub had_levels: bool,
    shared: ImageAttributes,
    /// The part with every channel but the colours.
    rest: Layer<Channels>,
    colours: Vec<Text>,
}

fn explain(error: exr::error::Error) -> Error {
    match error {
        exr::error::Error::NotSupported(feature) => {
            Error::Input(format!("it uses an EXR feature that is not supported: {feature}"))
        }
        other => damaged(other),
    }
}

pub fn decode(bytes: &[u8]) -> Result<Vec<Picture>> {
    let (headers, mut claims) =
        (MetaData::read_from_buffered(bytes, false).map_err(explain)?.headers, Claims::default());
    for header in &headers {
        claims.add(
            header.layer_size.width() as u64,
            header.layer_size.height() as u64,
            header.channels.list.len() as u64,
        )?;
    }
    let reader =
        read().no_deep_data().largest_resolution_level().all_channels().all_layers().all_attributes();
    let file = reader.pedantic().from_buffered(Cursor::new(bytes)).map_err(explain)?;
    let page = |(layer, header): (_, &exr::meta::header::Header)| {
        let had_levels = matches!(header.blocks, BlockDescription::Tiles(tiles) if tiles.level_mode != LevelMode::Singular);
        page(layer, file.attributes.clone(), had_levels)
    };
    file.layer_data.into_iter().zip(&headers).map(page).collect()
}

fn page(mut rest: Layer<Channels>, shared: ImageAttributes, had_levels: bool) -> Result<Picture> {
    let list = &mut rest.channel_data.list;
    let named = |names: &[&str]| {
        let find = |name: &&str| {
            list.iter().find(|channel| channel.name == **name).map(|channel| channel.name.clone())
        };
        names.iter().map(find).collect::<Option<Vec<_>>>()
    };
    let all = || {
        Vec::from_iter(
            list.iter().map(|channel| channel.name.clone()).filter(|name| *name != *"A" || list.len() == 1),
        )
    };
    let colours = named(&["R", "G", "B"]).or_else(|| named(&["Y"])).unwrap_or_else(all);
    ensure!(
        named(&["RY"]).is_none(),
        "its colours are luminance and chroma, which is not supported; save it as RGB"
    );

    let (mut planes, mut depth) = (Vec::new(), Depth::F16);
    for name in &colours {
        let channel =
            list.remove(list.iter().position(|channel| channel.name == *name).expect("it was just found"));
        depth = if matches!(channel.sample_data, FlatSamples::F16(_)) { depth } else { Depth::F32 };
        planes.extend(channel.sample_data.values_as_f32());
    }
    let alpha = list.iter().find(|channel| channel.name == *"A");
    let alpha = alpha
        .map(|channel| Alpha { opacity: channel.sample_data.values_as_f32().collect(), premultiplied: true });
    let size = Size {
        width: rest.size.width() as u32,
        height: rest.size.height() as u32,
        channels: colours.len() as u32,
    };
    let native = Native::Exr(Box::new(Part { had_levels, shared, rest, colours }));
    Ok(Picture {
        alpha,
        rows: Rows::TopFirst,
        native,
        ..Picture::new(super::interleave(size, planes)?, depth)
    })
}

/// A part for a page from another format.
fn new_part(raster: &Raster<'_>, index: Option<usize>) -> Part {
    let size = (raster.size.width as usize, raster.size.height as usize);
    let mut names = match raster.picture.image.size().channels {
        1 => vec!["Y".to_owned()],
        3 => Vec::from(["R", "G", "B"].map(String::from)),
        count => (0..count).map(|channel| format!("C{channel:05}")).collect(),
    };
    names.extend(raster.premultiplied.map(|_| "A".to_owned()));
    let attributes = index.map_or_else(LayerAttributes::default, |index| {
        LayerAttributes::named(format!("page{index}").as_str())
    });
    let rest = Layer::new(size, attributes, Encoding::SMALL_LOSSLESS, Channels::sort(SmallVec::new()));
    let colours = names.iter().map(|name| Text::from(name.as_str())).collect();
    Part { had_levels: false, shared: ImageAttributes::with_size(size), rest, colours }
}

pub fn encode(rasters: &[Raster<'_>]) -> Result<Vec<u8>> {
    let (mut layers, mut shared) = (Vec::new(), None);
    for (index, raster) in rasters.iter().enumerate() {
        let mut part = match &raster.picture.native {
            Native::Exr(part) => (**part).clone(),
            _ => new_part(raster, (rasters.len() > 1).then_some(index)),
        };
        ensure!(
            part.rest.size == Vec2(raster.size.width as usize, raster.size.height as usize),
            "the image no longer has its part's size"
        );
        let mut list = part.rest.channel_data.list;
        for (channel, name) in part.colours.into_iter().enumerate() {
            let bytes = raster.samples(channel..channel + 1, raster.depth, Scaling::NONE);
            let samples = match raster.depth {
                Depth::F16 => FlatSamples::F16(bytemuck::pod_collect_to_vec(&bytes)),
                _ => FlatSamples::F32(bytemuck::pod_collect_to_vec(&bytes)),
            };
            list.push(AnyChannel::new(name, samples));
        }
        part.rest.channel_data = Channels::sort(list);
        part.rest.encoding.line_order = LineOrder::Increasing;
        // A lossy method would damage the result, and the untouched channels a second time.
        if part.rest.encoding.compression.may_loose_data() {
            part.rest.encoding.compression = Compression::ZIP16;
        }
        layers.push(part.rest);
        shared.get_or_insert(part.shared);
    }
    let mut bytes = Vec::new();
    Image::from_layers(shared.expect("there is a page"), layers)
        .write()
        .to_buffered(Cursor::new(&mut bytes))
        .map_err(refused)?;
    Ok(bytes)
}
