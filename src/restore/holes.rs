//! Samples that are no data. The solvers are told that they were not seen, but an FFT
//! still needs a number in their place.

use std::borrow::Cow;

use super::solver::Scene;
use crate::Image;
use crate::image::all_finite;
use crate::plane::quantile;

/// The image with NaN for the zeros that pad it, as stacking and registering leave them. Zeros are
/// padding if some lie on its edge, and no noise could take the other samples that low.
pub fn without_padding(image: &Image) -> Cow<'_, Image> {
    let channels = image.size().channels as usize;
    let sides = image.rows().flat_map(|row| [&row[..channels], &row[row.len() - channels..]]);
    let mut edges = sides.chain(image.rows().next()).chain(image.rows().next_back());
    let mut image = Cow::Borrowed(image);
    if image.encoding.processed || !edges.any(|edge| edge.contains(&0.0)) {
        return image;
    }
    let others = image.some_samples().filter(|&sample| sample != 0.0);
    let [low, median] = [0.02, 0.5].map(|share| quantile(others.clone(), share));
    // Counts of one or two photons are all alike too.
    let is_far =
        low > 3.0 * (median - low) && (low > 16.0 || others.clone().any(|sample| sample.fract() != 0.0));
    drop(others);
    if is_far && median > low {
        image
            .to_mut()
            .samples_mut()
            .iter_mut()
            .filter(|sample| **sample == 0.0)
            .for_each(|zero| *zero = f32::NAN);
    }
    image
}

/// An image with its holes filled, if it has any.
pub struct Filled<'a> {
    original: &'a Image,
    image: Cow<'a, Image>,
}

impl<'a> Filled<'a> {
    pub fn new(original: &'a Image) -> Self {
        let mut image = Cow::Borrowed(original);
        if !all_finite(original.samples()) {
            fill(image.to_mut());
        }
        Self { original, image }
    }

    pub fn scene(&self) -> Scene<'_> {
        Scene { image: &self.image, with_holes: matches!(self.image, Cow::Owned(_)).then_some(self.original) }
    }
}

/// Fills each hole from its rim inwards, with the mean of the neighbours already known.
fn fill(image: &mut Image) {
    let size = image.size();
    let (channels, width, height) = (size.channels as usize, size.width as usize, size.height as usize);
    let neighbours = move |index: usize| {
        let (y, x) = (index / channels / width, index / channels % width);
        let span = |at: usize, len: usize| at.saturating_sub(1)..(at + 2).min(len);
        span(y, height)
            .flat_map(move |y| span(x, width).map(move |x| (y * width + x) * channels + index % channels))
    };
    let samples = image.samples_mut();
    // Infinity marks a hole that is already on the rim.
    samples.iter_mut().filter(|sample| sample.is_infinite()).for_each(|sample| *sample = f32::NAN);
    let on_rim =
        |&index: &usize| samples[index].is_nan() && neighbours(index).any(|other| samples[other].is_finite());
    let mut rim = Vec::from_iter((0..samples.len()).filter(on_rim));
    while !rim.is_empty() {
        let mean = |&index: &usize| {
            let known = neighbours(index).map(|other| samples[other]).filter(|sample| sample.is_finite());
            let (sum, count) =
                known.fold((0.0, 0.0), |(sum, count), sample| (sum + f64::from(sample), count + 1.0));
            (sum / count) as f32
        };
        let means = Vec::from_iter(rim.iter().map(mean));
        rim.iter().zip(means).for_each(|(&index, mean)| samples[index] = mean);
        let next = rim.iter().flat_map(|&index| neighbours(index));
        rim = next
            .filter(|&other| {
                samples[other].is_nan() && {
                    samples[other] = f32::INFINITY;
                    true
                }
            })
            .collect();
    }
    // Only a channel with nothing known is left.
    samples.iter_mut().filter(|sample| sample.is_nan()).for_each(|sample| *sample = 0.0);
}

/// Gives the holes of `holed` the original's values: what was not seen is not reported. Returns
/// how many there are.
pub fn reopen(result: &mut Image, holed: &Image, original: &Image) -> usize {
    let mut count = 0;
    for ((sample, hole), original) in
        result.samples_mut().iter_mut().zip(holed.samples()).zip(original.samples())
    {
        if !hole.is_finite() {
            *sample = *original;
            count += 1;
        }
    }
    count
}
