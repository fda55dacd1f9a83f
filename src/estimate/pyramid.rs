//! The picture in grey at every scale, and the frame of each scale that tells most of its blur.

use super::network;
use crate::Image;
use crate::image::plane::{At, Plane, grid, plus, square};
use crate::image::statistics::{Extremes, quantile};

/// The greatest side of a frame.
pub const WINDOW: i32 = 448;
/// Tone curves bend long before white, so above this share of it a sample counts as clipped.
const NEARLY_WHITE: f32 = 0.93;
/// Windows are chosen on a copy with at most this many pixels, in blocks of this side.
const OVERVIEW: usize = 1 << 20;
const BLOCK: i32 = 16;

/// A scale: the picture is smaller by √2 to this power.
pub type Level = i32;

/// How many times the picture is halved.
pub type Octave = usize;

pub fn factor(level: Level) -> f32 {
    (level as f32 / 2.0).exp2()
}

/// The first level at which a length has shrunk to `most`.
pub fn level_for(length: f32, most: f32) -> Level {
    (2.0 * (length / most).log2()).ceil().max(0.0) as Level
}

/// One size of the picture.
pub struct Layer {
    /// From about 0 to about 1.
    pub grey: Plane,
    /// The share of each pixel that is clipped or missing.
    pub spoilt: Plane,
}

pub struct Pyramid {
    /// Each is half the one before.
    pub layers: Vec<Layer>,
    /// For each block of the overview, the sums of yy, xy and xx over its edges.
    edges: [Plane; 3],
    overview: usize,
    /// It is a camera's picture rather than an instrument's data.
    pub is_photo: bool,
    /// The gain and the offset that turn a layer's grey into shares of white, if the picture has one.
    pub to_stored: [f32; 2],
    /// Its file suggests that it has a tone curve.
    pub is_curved: bool,
}

pub struct Frame {
    pub grey: Plane,
    /// 1 away from spoilt pixels.
    pub usable: Plane,
    pub noise: f32,
}

impl Pyramid {
    /// `None` if the image has no contrast.
    pub fn new(image: &Image) -> Option<Self> {
        let extremes = Extremes::of_all(&Extremes::of_channels(image));
        let encoding = image.encoding.by_levels(image, extremes.span());
        let (first, [low, range]) = Layer::of(image, extremes.white(&encoding))?;
        let white = encoding.full_scale.filter(|_| encoding.processed);
        let to_stored = white.map_or([1.0, 0.0], |white| [range / white, low / white]);
        let is_curved = encoding.compressed || encoding.has_known_curve();
        Some(Self::above(first, encoding.processed || is_rgb(image), to_stored, is_curved))
    }

    fn above(first: Layer, is_photo: bool, to_stored: [f32; 2], is_curved: bool) -> Self {
        let mut layers = vec![first];
        while let Some(last) = layers.last().filter(|last| last.grey.height.min(last.grey.width) >= 16) {
            layers.push(Layer { grey: last.grey.halved(), spoilt: last.spoilt.halved() });
        }
        let overview =
            layers.iter().position(|layer| layer.grey.values.len() <= OVERVIEW).unwrap_or(layers.len() - 1);
        Self { edges: layers[overview].edges(), layers, overview, is_photo, to_stored, is_curved }
    }

    /// A sensor's hot pixels would pass for sharp detail. A camera has already removed them.
    pub fn remove_hot_pixels(&mut self) {
        if self.is_photo {
            return;
        }
        self.layers[0].grey = self.layers[0].grey.despeckled();
        for index in 1..self.layers.len() {
            self.layers[index].grey = self.layers[index - 1].grey.halved();
        }
    }

    pub fn shorter_side(&self) -> i32 {
        self.layers[0].grey.height.min(self.layers[0].grey.width)
    }

    /// Whether it has edges in more than one direction. Without, any PSF explains it.
    pub fn has_edges(&self) -> bool {
        let [yy, xy, xx] = self.edges.each_ref().map(Plane::sum);
        yy + xx - (yy - xx).hypot(2.0 * xy) > 1.0
    }

    pub fn frame(&self, level: Level) -> Frame {
        let size =
            self.layers[0].grey.size().map(|len| ((len as f32 / factor(level)) as i32).clamp(1, WINDOW));
        let corner = self.best_corner(size.map(|len| len as f32 * factor(level)), self.whole());
        // Half of the way is left to a filter that aliases less than block means do.
        let index = ((level - 1).max(0) as usize / 2).min(self.layers.len() - 1);
        let step = factor(level - 2 * index as i32);
        let first = corner.map(|at| (at >> index) as f32 + (step - 1.0) / 2.0);
        let Layer { grey, spoilt } = &self.layers[index];
        let [grey, spoilt] = [grey, spoilt].map(|plane| plane.resampled(size, first, step));
        let usable = spoilt.dilated(if level < 3 { 2 } else { 1 }).map(|share| f32::from(share <= 0.1));
        Frame { noise: grey.noise(), grey, usable }
    }

    /// The part of a layer that the network looks at, which is that with the most edges.
    pub fn window(&self, octave: Octave) -> Plane {
        let [corner, size] = self.richest(octave).map(|at| at.map(|v| v >> octave));
        self.stored(&self.layers[octave].grey.crop(corner, size))
    }

    /// The corner and the size of that window, in full-size pixels.
    pub fn richest(&self, octave: Octave) -> [At; 2] {
        let side = |len: i32| (network::frame_side(len.min(WINDOW) as u32) as i32) << octave;
        let size = self.layers[octave].grey.size().map(side);
        [self.best_corner(size.map(|len| len as f32), self.whole()), size]
    }

    /// A layer's grey as shares of white, if the picture has one.
    pub fn stored(&self, grey: &Plane) -> Plane {
        let [gain, offset] = self.to_stored;
        grey.map(|value| gain * value + offset)
    }

    /// A window of one layer, as a picture of its own. Its corner and size are in that layer's pixels.
    pub fn part(&self, octave: Octave, [corner, size]: [At; 2]) -> Self {
        let Layer { grey, spoilt } = &self.layers[octave];
        let first = Layer { grey: grey.crop(corner, size), spoilt: spoilt.crop(corner, size) };
        Self::above(first, self.is_photo, self.to_stored, self.is_curved)
    }

    fn whole(&self) -> [At; 2] {
        [[0; 2], self.layers[0].grey.size()]
    }

    /// Where a window of this size has the most edges in all directions, between two corners of an area. All
    /// are in full-size pixels.
    pub fn best_corner(&self, size: [f32; 2], [start, end]: [At; 2]) -> At {
        let block = BLOCK << self.overview;
        let blocks = [0, 1].map(|axis| (size[axis] as i32 / block).clamp(1, self.edges[0].size()[axis]));
        let worth = |corner: At| {
            let [yy, xy, xx] = self.edges.each_ref().map(|sums| sums.crop(corner, blocks).sum());
            yy * xx - xy * xy
        };
        let first = start.map(|at| at / block);
        let count = |axis: usize| ((end[axis] + block - 1) / block - first[axis] - blocks[axis] + 1).max(1);
        let corners = grid([0, 1].map(count)).map(|step| plus(first, step));
        let best = corners.map(|corner| (corner, worth(corner))).max_by(|a, b| a.1.total_cmp(&b.1));
        let best = best.map_or(first, |(corner, _)| corner);
        [0, 1].map(|axis| (best[axis] * block).min(end[axis] - size[axis].ceil() as i32).max(0))
    }
}

pub fn is_rgb(image: &Image) -> bool {
    image.size().channels == 3 && !image.encoding.independent
}

impl Layer {
    /// Also the value that became 0, and the span that became 1.
    fn of(image: &Image, white: Option<f32>) -> Option<(Self, [f32; 2])> {
        let (size, channels) = (image.size(), image.size().channels as usize);
        let pixels = || image.samples().chunks_exact(channels);
        let grey_of = |pixel: &[f32]| match *pixel {
            // JPEG keeps this mixture best.
            [red, green, blue] if is_rgb(image) => 0.299 * red + 0.587 * green + 0.114 * blue,
            _ => pixel.iter().sum::<f32>() / channels as f32,
        };
        let some = pixels().step_by(pixels().len() / 100_000 * 2 + 1).map(grey_of);
        let some = Vec::from_iter(some.filter(|sum| sum.is_finite()));
        let [least, low, middle, high, most] =
            [0.0, 0.001, 0.5, 0.999, 1.0].map(|share| quantile(some.iter().copied(), share));
        // A few points on an empty ground are all above the percentile.
        let range = [high - low, most - least, image.encoding.full_scale.unwrap_or(low.abs() + 1.0)];
        let range = range.into_iter().find(|&range| range > 0.0).filter(|_| !image.is_of_one_colour())?;
        let top = low + NEARLY_WHITE * (white.unwrap_or(f32::MAX) - low);
        let extent = [size.height as i32, size.width as i32];
        let pixel = |[y, x]: At| {
            &image.samples()[(y as usize * size.width as usize + x as usize) * channels..][..channels]
        };
        let seen = |at: At| Some(grey_of(pixel(at))).filter(|grey| grey.is_finite());
        let is_inside = |at: &At| (0..2).all(|axis| (0..extent[axis]).contains(&at[axis]));
        let nearby = |at: At| square(1).map(|step| plus(at, step)).filter(is_inside).find_map(seen);
        let grey =
            Plane::from_fn(extent, |at| (seen(at).or_else(|| nearby(at)).unwrap_or(middle) - low) / range);
        let spoilt = Plane::from_fn(extent, |at| {
            f32::from(!pixel(at).iter().all(|sample| (f32::MIN..top).contains(sample)))
        });
        Some((Self { grey, spoilt }, [low, range]))
    }

    /// Noise is no edge, and past a point a stronger edge is no better.
    fn edges(&self) -> [Plane; 3] {
        let (smooth, spoilt) = (self.grey.blurred(1.0), self.spoilt.dilated(6));
        let mut sums =
            [(); 3].map(|()| Plane::from_fn(smooth.size().map(|len| (len + BLOCK - 1) / BLOCK), |_| 0.0));
        for [y, x] in grid(smooth.size().map(|len| len / 2)).map(|at| at.map(|v| 2 * v)) {
            let [down, across] = [[y + 1, x], [y, x + 1]].map(|at| smooth.at(at) - smooth.at([y, x]));
            let squared = down * down + across * across + 1e-12;
            let weight =
                f32::from(spoilt.at([y, x]) <= 0.1) * (squared.sqrt() - 0.005).clamp(0.0, 0.03) / squared;
            let index = sums[0].index([y / BLOCK, x / BLOCK]);
            for (sum, term) in sums.iter_mut().zip([down * down, down * across, across * across]) {
                sum.values[index] += weight * term;
            }
        }
        sums
    }
}
