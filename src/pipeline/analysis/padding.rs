//! The zeros that stacking and registering leave round an image. They are no data.

use std::borrow::Cow;

use crate::image::Image;
use crate::image::statistics::quantile;

/// Zeros are padding if some lie on the image's edge, and no noise could take the other samples that low.
pub fn has_padding(image: &Image) -> bool {
    let channels = image.size().channels as usize;
    let sides = image.rows().flat_map(|row| [&row[..channels], &row[row.len() - channels..]]);
    let mut edges = sides.chain(image.rows().next()).chain(image.rows().next_back());
    if image.encoding.processed || !edges.any(|edge| edge.contains(&0.0)) {
        return false;
    }
    let mut others = image.some_samples().filter(|&sample| sample != 0.0);
    let [low, median] = [0.02, 0.5].map(|share| quantile(others.clone(), share));
    // Counts of one or two photons are all alike too.
    median > low && low > 3.0 * (median - low) && (low > 16.0 || others.any(|sample| sample.fract() != 0.0))
}

/// The image with NaN for any padding, and whether it had some.
pub fn removed(image: &Image) -> (Cow<'_, Image>, bool) {
    if !has_padding(image) {
        return (Cow::Borrowed(image), false);
    }
    let mut image = image.clone();
    image.samples_mut().iter_mut().filter(|sample| **sample == 0.0).for_each(|zero| *zero = f32::NAN);
    (Cow::Owned(image), true)
}

/// The samples that are no data.
pub fn count_unseen(image: &Image, has_padding: bool) -> usize {
    image.samples().iter().filter(|&&sample| !sample.is_finite() || has_padding && sample == 0.0).count()
}
