//! OpenEXR, a page for each part that holds the picture. Other channels and parts, such as depth,
//! IDs and a renderer's passes, go back unchanged.

use std::io::Cursor;

use exr::meta::BlockDescription;
use exr::meta::MetaData;
use exr::meta::attribute::LevelMode;
use exr::prelude::*;

use super::picture::{Alpha, Native, Rows};
use super::{Claims, Depth, Picture, Raster, damaged, refused};
use crate::error::ensure;
use crate::{Error, Result, Size};

/// What only a whole EXR picture can hold, for a note.
pub const EXTRAS: &str = "the EXR attributes and any channels besides colour";

type Channels = AnyChannels<FlatSamples>;

#[derive(Clone, Debug)]
pub struct Part {
    pub had_levels: bool,
    /// The names of the layers of colour that are not restored.
    pub other_colours: Vec<String>,
    shared: ImageAttributes,
    /// The part with every channel but the colours.
    rest: Layer<Channels>,
    colours: Vec<Text>,
    /// The parts that hold no picture, before and after this one.
    copied: [Vec<Layer<Channels>>; 2],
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
    let best = file.layer_data.iter().map(|layer| colours(layer).0).min();
    let mut pages = Vec::new();
    let mut copied = Vec::new();
    for (mut layer, header) in file.layer_data.into_iter().zip(&headers) {
        let had_levels = matches!(header.blocks, BlockDescription::Tiles(tiles) if tiles.level_mode != LevelMode::Singular);
        layer.encoding.line_order = LineOrder::Increasing;
        // A lossy method would damage the result, and the untouched channels a second time.
        if layer.encoding.compression.may_loose_data() {
            layer.encoding.compression = Compression::ZIP16;
        }
        match colours(&layer) {
            (rank, colours) if Some(rank) == best => {
                let copied = [std::mem::take(&mut copied), Vec::new()];
                let shared = file.attributes.clone();
                pages.push(page(Part {
                    had_levels,
                    other_colours: Vec::new(),
                    shared,
                    rest: layer,
                    colours,
                    copied,
                })?);
            }
            _ => copied.push(layer),
        }
    }
    if let Some(Picture { native: Native::Exr(last), .. }) = pages.last_mut() {
        last.copied[1] = copied;
    }
    for page in &mut pages {
        if let Native::Exr(part) = &mut page.native {
            let layers = part.copied.iter().flatten().chain([&part.rest]);
            part.other_colours =
                layers.flat_map(colour_layers).map(|prefix| prefix.trim_end_matches('.').into()).collect();
        }
    }
    Ok(pages)
}

/// How plainly some channels are the picture, the plainest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Unnamed,
    /// Blender's name for it.
    Combined,
    Layer,
    /// There are no colours, so the channels that are not whole numbers are taken one by one.
    Data,
}

fn find<'a>(layer: &'a Layer<Channels>, name: &str) -> Option<&'a AnyChannel<FlatSamples>> {
    layer.channel_data.list.iter().find(|channel| channel.name == *name)
}

/// What comes before the R, G and B of each layer that has them.
fn colour_layers(layer: &Layer<Channels>) -> Vec<String> {
    let prefixes = layer
        .channel_data
        .list
        .iter()
        .filter_map(|channel| Some(channel.name.to_string().strip_suffix('R')?.to_owned()));
    let has_rest =
        |prefix: &String| ["G", "B"].iter().all(|name| find(layer, &format!("{prefix}{name}")).is_some());
    prefixes.filter(|prefix| prefix.is_empty() || prefix.ends_with('.')).filter(has_rest).collect()
}

/// The channels of a part to restore.
fn colours(layer: &Layer<Channels>) -> (Rank, Vec<Text>) {
    let rank = |prefix: &String| match prefix.as_str() {
        "" => Rank::Unnamed,
        _ if prefix.ends_with("Combined.") => Rank::Combined,
        _ => Rank::Layer,
    };
    let best = colour_layers(layer).into_iter().min_by_key(rank);
    if let Some(luminance) = find(layer, "Y").filter(|_| best.as_deref() != Some("")) {
        return (Rank::Unnamed, vec![luminance.name.clone()]);
    }
    if let Some(prefix) = best {
        let names = ["R", "G", "B"].iter().filter_map(|name| find(layer, &format!("{prefix}{name}")));
        return (rank(&prefix), names.map(|channel| channel.name.clone()).collect());
    }
    let list = &layer.channel_data.list;
    let is_light = |channel: &&AnyChannel<_>| {
        channel.name != *"A" && !matches!(channel.sample_data, FlatSamples::U32(_))
    };
    let light = Vec::from_iter(list.iter().filter(is_light).map(|channel| channel.name.clone()));
    (
        Rank::Data,
        if light.is_empty() { list.iter().map(|channel| channel.name.clone()).collect() } else { light },
    )
}

fn page(mut part: Part) -> Result<Picture> {
    let Part { rest, colours, .. } = &mut part;
    ensure!(
        find(rest, "RY").is_none(),
        "its colours are luminance and chroma, which is not supported; save it as RGB"
    );
    let list = &mut rest.channel_data.list;
    let (mut planes, mut depth) = (Vec::new(), Depth::F16);
    for name in colours.iter() {
        let channel =
            list.remove(list.iter().position(|channel| channel.name == *name).expect("it was just found"));
        depth = if matches!(channel.sample_data, FlatSamples::F16(_)) { depth } else { Depth::F32 };
        planes.extend(channel.sample_data.values_as_f32());
    }
    let prefix = colours[0].to_string().strip_suffix('R').unwrap_or_default().to_owned();
    let alpha = find(rest, &format!("{prefix}A"))
        .map(|channel| Alpha { opacity: channel.sample_data.values_as_f32().collect(), premultiplied: true });
    let size = Size {
        width: rest.size.width() as u32,
        height: rest.size.height() as u32,
        channels: colours.len() as u32,
    };
    let native = Native::Exr(Box::new(part));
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
    let shared = ImageAttributes::with_size(size);
    Part { had_levels: false, other_colours: Vec::new(), shared, rest, colours, copied: Default::default() }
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
            let bytes = raster.samples(channel..channel + 1);
            let samples = match raster.depth {
                Depth::F16 => FlatSamples::F16(bytemuck::pod_collect_to_vec(&bytes)),
                _ => FlatSamples::F32(bytemuck::pod_collect_to_vec(&bytes)),
            };
            list.push(AnyChannel::new(name, samples));
        }
        part.rest.channel_data = Channels::sort(list);
        let [before, after] = part.copied;
        layers.extend(before.into_iter().chain([part.rest]).chain(after));
        shared.get_or_insert(part.shared);
    }
    let mut bytes = Vec::new();
    Image::from_layers(shared.expect("there is a page"), layers)
        .write()
        .to_buffered(Cursor::new(&mut bytes))
        .map_err(refused)?;
    Ok(bytes)
}
