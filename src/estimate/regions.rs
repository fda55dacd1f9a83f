//! A blur that varies over a photo, from the PSF of each of its regions.

use super::descent::Descent;
use super::gauge::Gauge;
use super::lens::Lens;
use super::pyramid::Pyramid;
use super::taps::Taps;
use super::trials::Trials;
use super::{Estimate, Finder, Finding, search};
use crate::error::ensure;
use crate::image::plane::grid;
use crate::{Context, Image, Psf, Region, Result};

/// Regions are at least this wide, and there are no more than so many along a side.
const LEAST_REGION: u32 = 160;
const MOST_REGIONS: u32 = 4;

/// A lens's softness, by its distance from the middle.
pub async fn of_lens(context: &Context, image: &Image, gauge: &Gauge) -> Result<Estimate> {
    let (regions, _) = regions(image)?;
    let mut found = Vec::new();
    for (index, &region) in regions.iter().enumerate() {
        gauge.begin_part(index, regions.len());
        if let Some(pyramid) = pyramid_of(image, region)? {
            let middle = [region.top + region.height / 2, region.left + region.width / 2];
            found.push((
                middle.map(|at| at as f32),
                Descent::new(context, &pyramid, gauge).search().await?.taps,
            ));
        }
    }
    if found.is_empty() {
        return Ok(Estimate::without_psf(Finding::Unclear));
    }
    Ok(estimate(Lens::fitted(&found, image.size()).to_psf(image)?, Finding::Shape))
}

/// Any blur, such as that of a camera that turns. A region that shows none takes after those round it.
pub async fn of_each(context: &Context, image: &Image, gauge: &Gauge) -> Result<Estimate> {
    let (regions, columns) = regions(image)?;
    let mut found = Vec::new();
    for (index, &region) in regions.iter().enumerate() {
        gauge.begin_part(index, regions.len());
        let Some(pyramid) = pyramid_of(image, region)? else { continue };
        let mut trials = Trials::new(context, &pyramid, gauge);
        let own = search(&mut trials, &mut Descent::new(context, &pyramid, gauge), Finder::Auto).await?;
        let sharp = (own.finding == Finding::Sharp).then(|| Taps::point().to_psf()).transpose()?;
        found.extend(own.psf.or(sharp).map(|psf| (region, psf)));
    }
    let nearest = |to: &Region| {
        let distance =
            |from: &Region| (from.top.abs_diff(to.top) as f32).hypot(from.left.abs_diff(to.left) as f32);
        Some(found.iter().min_by(|a, b| distance(&a.0).total_cmp(&distance(&b.0)))?.1.clone())
    };
    let blurred = Vec::from_iter(found.iter().map(|(_, psf)| psf).filter(|psf| psf.side() > 1));
    if blurred.is_empty() {
        return Ok(Estimate::without_psf(if found.is_empty() { Finding::Unclear } else { Finding::Sharp }));
    }
    let trust = blurred.iter().map(|psf| psf.trust()).sum::<f32>() / blurred.len() as f32;
    let cells = Vec::from_iter(regions.iter().filter_map(nearest));
    estimate(Psf::from_grid(columns, &cells)?, Finding::Blind).trusted(trust.min(1.0))
}

fn estimate(mut psf: Psf, finding: Finding) -> Estimate {
    psf.rough = true;
    Estimate { psf: Some(psf), ..Estimate::without_psf(finding) }
}

/// Those round the cells of a grid, row by row, and its columns. They overlap where the cells are small.
fn regions(image: &Image) -> Result<(Vec<Region>, u32)> {
    let size = image.size();
    let lengths = [size.height, size.width];
    ensure!(
        size.height.min(size.width) >= 2 * LEAST_REGION,
        "it is too small to show how its blur varies; that takes {} pixels a side",
        2 * LEAST_REGION
    );
    let cell = (size.height.max(size.width) / MOST_REGIONS).max(LEAST_REGION);
    let counts = lengths.map(|len| ((len + cell / 2) / cell).min(MOST_REGIONS));
    let region = |at: [i32; 2]| {
        let [[top, height], [left, width]] = [0, 1].map(|axis| {
            let cell = lengths[axis] / counts[axis];
            let len = cell.max(2 * LEAST_REGION).min(lengths[axis]);
            let start = (at[axis] as u32 * cell + cell / 2).saturating_sub(len / 2);
            [start.min(lengths[axis] - len), len]
        });
        Region { left, top, width, height }
    };
    Ok((grid(counts.map(|count| count as i32)).map(region).collect(), counts[1]))
}

/// `None` if the region shows too little.
fn pyramid_of(image: &Image, region: Region) -> Result<Option<Pyramid>> {
    let mut pyramid = Pyramid::new(&*image.part(region)?);
    pyramid.iter_mut().for_each(Pyramid::remove_hot_pixels);
    Ok(pyramid.filter(|pyramid| pyramid.has_edges()))
}
