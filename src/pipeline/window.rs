//! The part of an image that must be restored for a region of it to come out as in the whole.

use std::borrow::Cow;

use super::options::Boundary;
use super::tiling::ALIGNMENT;
use crate::error::Result;
use crate::image::{Image, Region, Size};
use crate::psf::Psf;

/// About the greatest side of a window when an image is shown bit by bit.
const USUAL_SIDE: u32 = 736;

#[derive(Clone, Copy)]
pub struct Window {
    /// Its first column and row. In a periodic image it may run past the edges.
    corner: [i64; 2],
    pub width: u32,
    pub height: u32,
    /// The region, within the window.
    pub inner: Region,
    /// Only a whole image can be periodic.
    pub boundary: Boundary,
}

impl Window {
    /// Its size depends only on the region's size, so that equal regions share a plan.
    pub fn round(region: Region, size: Size, overlap: u32, boundary: Boundary) -> Self {
        if region == size.into() {
            return Self { corner: [0; 2], width: size.width, height: size.height, inner: region, boundary };
        }
        let span = |start: u32, len: u32, whole: u32| {
            let grid = i64::from(ALIGNMENT);
            let first = (i64::from(start) - i64::from(overlap)).div_euclid(grid) * grid;
            let least = (len + 2 * overlap + ALIGNMENT).next_multiple_of(ALIGNMENT);
            if boundary == Boundary::Periodic {
                return (first, least);
            }
            let last_start = whole.saturating_sub(least) / ALIGNMENT * ALIGNMENT;
            (first.clamp(0, last_start.into()), whole - last_start)
        };
        let (left, width) = span(region.left, region.width, size.width);
        let (top, height) = span(region.top, region.height, size.height);
        let inner = Region {
            left: (i64::from(region.left) - left) as u32,
            top: (i64::from(region.top) - top) as u32,
            ..region
        };
        Self { corner: [left, top], width, height, inner, boundary: Boundary::Open }
    }

    pub fn cut(self, image: &Image) -> Result<Cow<'_, Image>> {
        let size = Size { width: self.width, height: self.height, ..image.size() };
        if self.corner == [0; 2] && size == image.size() {
            return Ok(Cow::Borrowed(image));
        }
        let mut samples = vec![0.0; size.samples()?];
        image.copy_wrapped(self.corner, &mut samples, size.width as usize * size.channels as usize);
        Ok(Cow::Owned(Image::new(size, samples)?.with_encoding(image.encoding)))
    }

    /// The PSF of an image of size `whole`, as the window has it.
    pub fn psf(self, psf: &Psf, whole: Size) -> Psf {
        let [left, top] = self.corner;
        psf.window([top, left], [self.height, self.width], whole)
    }

    /// The region's part of the window's result.
    pub fn keep(self, result: Image) -> Result<Image> {
        let Region { left, top, width, height } = self.inner;
        if self.inner == result.size().into() { Ok(result) } else { result.crop(left, top, width, height) }
    }
}

/// Regions of nearly one size that cover an image.
pub fn regions(size: Size, overlap: u32) -> Vec<Region> {
    let side = USUAL_SIDE.max(4 * overlap);
    if size.width * size.height <= 2 * side * side {
        return vec![size.into()];
    }
    let split = |whole: u32| {
        let least = if whole <= side { 1 } else { whole.div_ceil(side - 2 * overlap) };
        // Their lengths differ by a pixel, which must not take a window to the next step of the grid.
        let shares_window =
            |count: &u32| whole.is_multiple_of(*count) || !(whole / count).is_multiple_of(ALIGNMENT);
        let count = (least..).find(shares_window).expect("one pixel each would do");
        let edge = move |index: u32| (u64::from(whole) * u64::from(index) / u64::from(count)) as u32;
        (0..count).map(move |index| (edge(index), edge(index + 1) - edge(index)))
    };
    let of_row =
        |(top, height)| split(size.width).map(move |(left, width)| Region { left, top, width, height });
    split(size.height).flat_map(of_row).collect()
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_window_is_on_the_grid_and_holds_its_region_with_the_overlap() {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        for _ in 0..300 {
            let size =
                Size { width: random.random_range(1..300), height: random.random_range(1..9), channels: 2 };
            let image = Image::new(size, (0..size.samples().unwrap()).map(|i| i as f32).collect()).unwrap();
            let left = random.random_range(0..size.width);
            let region =
                Region { left, top: 0, width: random.random_range(1..=size.width - left), height: 1 };
            let overlap = random.random_range(0..60);
            for boundary in [Boundary::Open, Boundary::Periodic] {
                let window = Window::round(region, size, overlap, boundary);
                let kept = window.keep(window.cut(&image).unwrap().into_owned()).unwrap();
                assert_eq!(kept, *image.part(region).unwrap());
                assert_eq!(window.corner[0] % i64::from(ALIGNMENT), 0);
                assert!(window.inner.left >= overlap.min(left));
                let beyond = window.width - window.inner.left - region.width;
                assert!(beyond >= overlap.min(size.width - left - region.width));
            }
        }
    }

    #[test]
    fn regions_cover_an_image_and_share_one_size_of_window() {
        for (width, height, overlap) in
            [(640, 480, 80), (2000, 560, 80), (2241, 1121, 80), (4001, 2999, 112), (5000, 3000, 600)]
        {
            let size = Size { width, height, channels: 1 };
            let regions = regions(size, overlap);
            let windows = Vec::from_iter(
                regions.iter().map(|&region| Window::round(region, size, overlap, Boundary::Open)),
            );
            assert!(
                windows
                    .iter()
                    .all(|window| (window.width, window.height) == (windows[0].width, windows[0].height))
            );
            let mut is_covered = vec![false; (width * height) as usize];
            for region in regions {
                for y in region.top..region.top + region.height {
                    let row = &mut is_covered[(y * width + region.left) as usize..][..region.width as usize];
                    assert!(!row.contains(&true));
                    row.fill(true);
                }
            }
            assert!(!is_covered.contains(&false));
        }
    }
}
