//! The sizes of the PSF shapes.

use super::blind::LARGEST;
use super::pyramid::level_for;
use super::taps::Taps;
use super::trials::Trials;
use crate::{PsfShape, Result};

pub fn drawn(shape: PsfShape) -> Result<Taps> {
    Ok(Taps::from_psf(&shape.to_psf()?))
}

/// Numbers from `low` to `high`, each this many times the last, to two decimals.
fn ladder(low: f64, high: f64, ratio: f64) -> impl Iterator<Item = f64> {
    let steps = std::iter::successors(Some(low), move |size| Some(size * ratio).filter(|&next| next <= high));
    steps.map(|size| (100.0 * size).round() / 100.0)
}

fn likest(taps: &Taps, shapes: impl Iterator<Item = PsfShape>) -> Option<PsfShape> {
    let judged = shapes.filter_map(|shape| Some((shape, taps.likeness(&drawn(shape).ok()?, 1).0)));
    judged.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(shape, _)| shape)
}

pub fn gaussian(taps: &Taps) -> Option<PsfShape> {
    let extent = f64::from(taps.extent());
    likest(
        taps,
        ladder(0.05 * extent + 0.2, 0.4 * extent + 0.2, 1.04).map(|sigma| PsfShape::Gaussian { sigma }),
    )
}

pub fn moffat(stack: &Taps, fwhm: f32) -> Option<PsfShape> {
    let fwhm = (100.0 * f64::from(fwhm)).round() / 100.0;
    likest(stack, ladder(1.5, 20.0, 1.05).map(|beta| PsfShape::Moffat { fwhm, beta }))
}

/// A disk or a line erases some frequencies, which tells its size better than edges do.
async fn likeliest(
    trials: &mut Trials<'_>,
    shapes: impl Iterator<Item = PsfShape>,
    size: f64,
) -> Result<Option<(PsfShape, f32)>> {
    let level = level_for(size as f32, 32.0);
    let (none, mut best) = (trials.score(level, &Taps::point()).await?, None);
    for shape in shapes {
        let gain = trials.score(level, &drawn(shape)?).await? - none;
        best = best.filter(|&(_, most)| most >= gain).or(Some((shape, gain)));
    }
    Ok(best)
}

/// For each range of sizes, the best disk. Scores at different scales cannot be compared here.
pub async fn disks(trials: &mut Trials<'_>) -> Result<Vec<PsfShape>> {
    let largest = f64::from(LARGEST.min(trials.pyramid.shorter_side() as f32 / 4.0)) / 2.0;
    let mut found = Vec::new();
    for [low, high] in [[1.5, 16.0], [16.0, 32.0], [32.0, 75.0]].into_iter().filter(|[low, _]| *low < largest)
    {
        let between = |low, high, ratio| ladder(low, high, ratio).map(|radius| PsfShape::Disk { radius });
        let coarse = likeliest(trials, between(low, largest.min(high), 1.06), 2.0 * high).await?;
        if let Some((PsfShape::Disk { radius }, _)) = coarse {
            let fine = likeliest(trials, between(radius / 1.04, radius * 1.05, 1.02), 2.0 * high).await?;
            found.extend(fine.map(|(shape, _)| shape));
        }
    }
    Ok(found)
}

/// The length and angle of the line with the same long axis as these taps.
fn axis(taps: &Taps) -> (f64, f64) {
    let moment = |term: fn(f64, f64) -> f64| {
        taps.cells().map(|([y, x], tap)| f64::from(tap) * term(f64::from(-y), x.into())).sum::<f64>()
    };
    let (difference, product) = (moment(|y, x| x * x - y * y), moment(|y, x| 2.0 * x * y));
    // An even line's variance is a twelfth of its squared length.
    let length = (12.0 * difference.hypot(product)).sqrt().clamp(2.0, LARGEST.into());
    (length, (product.atan2(difference).to_degrees() / 2.0).round())
}

/// The line near the long axis of these taps.
pub async fn motion(trials: &mut Trials<'_>, taps: &Taps) -> Result<PsfShape> {
    let (mut length, mut degrees) = axis(taps);
    for spread in [1.0, 0.25] {
        let lengths =
            ladder(length / (1.0 + 0.4 * spread), length * (1.0 + 0.4 * spread), 1.0 + 0.05 * spread);
        let along =
            likeliest(trials, lengths.map(|length| PsfShape::Motion { length, degrees }), length).await?;
        if let Some((PsfShape::Motion { length: best, .. }, _)) = along {
            length = best;
        }
        let angles = (-3..=3).map(|step| degrees + 2.0 * spread * f64::from(step));
        let turned =
            likeliest(trials, angles.map(|degrees| PsfShape::Motion { length, degrees }), length).await?;
        if let Some((PsfShape::Motion { degrees: best, .. }, _)) = turned {
            degrees = best;
        }
    }
    Ok(PsfShape::Motion { length, degrees: degrees.rem_euclid(180.0) })
}
