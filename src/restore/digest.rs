//! All that the automatic settings need to know of an image, in a form that adds up over its parts.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::extremes::Extremes;
use super::field::Relief;
use super::{Options, holes, light};
use crate::error::ensure;
use crate::{Encoding, Image, Psf, Result, Size};

/// The side of a patch.
pub const PATCH: u32 = 256;
const MOST_PATCHES_ACROSS: u32 = 3;
const MOST_CHANNELS: u32 = 4;

/// What a part of an image adds to its [`Statistics`](crate::Statistics). However large the image
/// is, a digest stays under 10 MB.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Digest {
    pub(super) whole: Size,
    pub(super) encoding: Encoding,
    pub(super) extremes: Extremes,
    pub(super) relief: Relief,
    /// For each channel: the count, the mean, and the sum of squares about it.
    pub(super) sums: Vec<[f64; 3]>,
    /// Runs of the mosaic's samples, each with the index of its first.
    runs: Vec<(usize, Vec<f32>)>,
}

/// Patches spread over an image, which stand in for it side by side as a mosaic.
pub struct Patches {
    pub channels: Vec<u32>,
    pub tops: Vec<u32>,
    pub lefts: Vec<u32>,
    /// The height and width of each.
    pub extent: [u32; 2],
}

impl Patches {
    pub fn of(size: Size) -> Self {
        let extent = [size.height.min(PATCH), size.width.min(PATCH)];
        // The middles of up to `most` equal parts.
        let spread = |len: u32, extent: u32, most: u32| {
            let count = u64::from((len / extent + len % extent * 2 / extent).min(most));
            Vec::from_iter(
                (0..count).map(|index| (u64::from(len - extent) * (2 * index + 1) / (2 * count)) as u32),
            )
        };
        Self {
            channels: spread(size.channels + 1, 1, size.channels.min(MOST_CHANNELS)),
            tops: spread(size.height, extent[0], MOST_PATCHES_ACROSS),
            lefts: spread(size.width, extent[1], MOST_PATCHES_ACROSS),
            extent,
        }
    }

    fn mosaic(&self) -> Size {
        let [channels, down, across] =
            [&self.channels, &self.tops, &self.lefts].map(|starts| starts.len() as u32);
        Size { width: across * self.extent[1], height: down * self.extent[0], channels }
    }
}

impl Digest {
    /// Of the part whose top left pixel is at `(left, top)` in an image of size `whole`, which may
    /// be over [`Size::MAX_SAMPLES`].
    ///
    /// # Errors
    ///
    /// Fails if the part is not inside the whole, or the PSF differs between channels.
    pub fn of_part(
        part: &Image,
        (left, top): (u32, u32),
        whole: Size,
        psf: &Psf,
        options: &Options,
    ) -> Result<Self> {
        let size = part.size();
        let fits = |start: u32, len: u32, whole: u32| start <= whole && len <= whole - start;
        ensure!(
            fits(left, size.width, whole.width)
                && fits(top, size.height, whole.height)
                && size.channels == whole.channels,
            "a part of {size} at ({left}, {top}) is not inside an image of {whole}"
        );
        ensure!(psf.channels() == 1, "an image in parts takes one PSF; restore its channels one by one");
        Ok(Self::placed(&light::to_working(&holes::without_padding(part), options), [top, left], whole, psf))
    }

    pub(super) fn of(image: &Image, psf: &Psf) -> Self {
        Self::placed(image, [0, 0], image.size(), psf)
    }

    fn placed(part: &Image, [top, left]: [u32; 2], whole: Size, psf: &Psf) -> Self {
        let (patches, size, mut runs) = (Patches::of(whole), part.size(), Vec::new());
        let (mosaic, [height, width]) = (patches.mosaic(), patches.extent);
        let rows = patches.tops.iter().flat_map(|&start| start..start + height);
        for (mosaic_y, y) in (0..).zip(rows) {
            let Some(row) = y.checked_sub(top).and_then(|y| part.rows().nth(y as usize)) else { continue };
            for (patch, &start) in (0..).zip(&patches.lefts) {
                let columns = start.max(left)..(start + width).min(left + size.width);
                let first = (mosaic_y * mosaic.width + patch * width + columns.start.min(start + width)
                    - start)
                    * mosaic.channels;
                let pixels = columns.map(|x| &row[((x - left) * size.channels) as usize..]);
                let run = Vec::from_iter(
                    pixels.flat_map(|pixel| patches.channels.iter().map(|&c| pixel[c as usize])),
                );
                runs.extend((!run.is_empty()).then_some((first as usize, run)));
            }
        }
        let relief = if part.encoding.processed { Relief::default() } else { Relief::of(part, psf) };
        Self {
            whole,
            encoding: part.encoding,
            extremes: Extremes::of(part.samples()),
            relief,
            sums: sums(part),
            runs,
        }
    }

    /// Adds other parts of the same image. Each pixel should come in once.
    ///
    /// # Errors
    ///
    /// Fails if they are of an image of another size.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        ensure!(
            self.whole == other.whole,
            "parts of {} and of {} are not of one image",
            self.whole,
            other.whole
        );
        self.extremes = self.extremes.merged(other.extremes);
        self.relief = self.relief.merged(other.relief);
        for ([count, mean, squares], [more, other_mean, other_squares]) in
            self.sums.iter_mut().zip(other.sums)
        {
            let (share, gap) = (more / (*count + more).max(1.0), other_mean - *mean);
            *squares += other_squares + gap * gap * *count * share;
            (*count, *mean) = (*count + more, *mean + share * gap);
        }
        self.runs.extend(other.runs);
        Ok(())
    }

    /// NaN where nothing was seen.
    pub(super) fn mosaic(&self) -> Image {
        let size = Patches::of(self.whole).mosaic();
        let mut samples = vec![f32::NAN; (size.width * size.height * size.channels) as usize];
        self.runs.iter().for_each(|(first, run)| samples[*first..][..run.len()].copy_from_slice(run));
        Image::new(size, samples).expect("a few patches").with_encoding(self.encoding)
    }

    pub(super) fn is_of_one_colour(&self) -> bool {
        self.sums.iter().all(|&[.., squares]| squares == 0.0)
    }
}

fn sums(image: &Image) -> Vec<[f64; 3]> {
    let (samples, channels) = (image.samples(), image.size().channels as usize);
    // Sums about a sample do not cancel on a large pedestal.
    let origin = |channel| samples[channel..].iter().step_by(channels).copied().find(|v: &f32| v.is_finite());
    let origins = Vec::from_iter((0..channels).map(|channel| origin(channel).unwrap_or(0.0)));
    // Whole pixels, and enough of them to fill some vectors.
    let lanes = origins.repeat(64usize.div_ceil(channels));
    let of_piece = |piece: &[f32]| {
        let [mut counts, mut sums, mut squares] = [(); 3].map(|()| vec![0f64; lanes.len()]);
        for run in piece.chunks(lanes.len()) {
            let totals = counts.iter_mut().zip(&mut sums).zip(&mut squares);
            for (((count, sum), square), (&value, &origin)) in totals.zip(run.iter().zip(&lanes)) {
                let offset = f64::from(if value.is_finite() { value } else { origin }) - f64::from(origin);
                *count += f64::from(f32::from(value.is_finite()));
                (*sum, *square) = (*sum + offset, *square + offset * offset);
            }
        }
        [counts, sums, squares]
    };
    let pieces: Vec<_> = samples.par_chunks(lanes.len().saturating_mul(1024)).map(of_piece).collect();
    let finish = |(channel, origin): (usize, f32)| {
        let terms = |kind: usize| {
            pieces.iter().flat_map(move |piece| piece[kind][channel..].iter().step_by(channels))
        };
        let [count, sum, squares] = [0, 1, 2].map(|kind| terms(kind).sum::<f64>());
        let shift = sum / count.max(1.0);
        [count, f64::from(origin) + shift, (squares - shift * sum).max(0.0)]
    };
    origins.into_iter().enumerate().map(finish).collect()
}
