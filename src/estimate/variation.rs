//! How the stars' shape changes over the frame: each tap is fitted by a polynomial in the position.

use rayon::prelude::*;

use super::algebra::eliminate;
use super::taps::Taps;
use crate::image::plane::Plane;

/// The degrees that are tried. The first is one PSF for the whole frame.
const DEGREES: [usize; 5] = [0, 1, 2, 3, 4];
/// A degree needs this many stars for each of its terms.
const STARS_PER_TERM: usize = 4;
/// How far two stars in one place differ besides their noise, and how large a term is expected to be.
/// Both are shares of a star's norm.
const SAMPLING: f32 = 0.05;
const TERM: f32 = 0.15;
/// A higher degree must predict the stars better by this many standard errors.
const SIGNIFICANT: f32 = 4.0;
/// One PSF serves if no place differs from it by this share of its norm.
const LEAST_VARIATION: f32 = 0.12;
const REWEIGHTINGS: usize = 4;

pub struct Sample {
    pub taps: Taps,
    /// The row and the column, from -1 to 1.
    pub place: [f32; 2],
    /// The variance of a tap's noise.
    pub variance: f32,
}

pub struct Surface {
    degree: usize,
    /// For each term, its taps.
    terms: Vec<Plane>,
    /// For each star, how badly all the others predict it.
    losses: Vec<f32>,
}

impl Surface {
    /// `None` unless it predicts the stars clearly better than one PSF does.
    pub fn of(stars: &[Sample]) -> Option<Self> {
        let affordable = DEGREES.into_iter().filter(|&degree| STARS_PER_TERM * count(degree) <= stars.len());
        let fits: Vec<_> =
            Vec::from_iter(affordable).into_par_iter().map(|degree| Self::fit(stars, degree)).collect();
        let even = fits.first()?.terms[0].clone();
        let best =
            fits.into_iter().reduce(|best, next| if next.is_better_than(&best) { next } else { best })?;
        let differs = |star: &Sample| {
            let gap = best.at(star.place).0.zip(&even, |a, b| a - b);
            energy(&gap) > LEAST_VARIATION.powi(2) * energy(&even)
        };
        (best.degree > 0 && stars.iter().any(differs)).then_some(best)
    }

    pub fn at(&self, place: [f32; 2]) -> Taps {
        Taps(weighted_sum(self.terms.iter().zip(legendre(self.degree, place))))
    }

    fn is_better_than(&self, other: &Self) -> bool {
        let gains = Vec::from_iter(other.losses.iter().zip(&self.losses).map(|(a, b)| a - b));
        let mean = gains.iter().sum::<f32>() / gains.len() as f32;
        let squares: f32 = gains.iter().map(|gain| (gain - mean).powi(2)).sum();
        mean * gains.len() as f32 > SIGNIFICANT * squares.sqrt()
    }

    /// Least squares in which doubles and galaxies lose their weight. A term that few stars bear on stays small.
    fn fit(stars: &[Sample], degree: usize) -> Self {
        let rows = Vec::from_iter(stars.iter().map(|star| legendre(degree, star.place)));
        let usual = stars.iter().map(|star| energy(&star.taps.0)).sum::<f32>() / stars.len() as f32;
        let expected = Vec::from_iter(
            stars
                .iter()
                .map(|star| star.variance * star.taps.0.values.len() as f32 / usual + SAMPLING.powi(2)),
        );
        let mut surface = Self { degree, terms: Vec::new(), losses: vec![0.0; stars.len()] };
        for _ in 0..REWEIGHTINGS {
            let weights = Vec::from_iter(
                surface.losses.iter().zip(&expected).map(|(loss, error)| (-loss).exp() / error),
            );
            let pulls = pulls(&rows, &weights);
            let term = |term: usize| {
                weighted_sum(stars.iter().zip(&pulls).map(|(star, pull)| (&star.taps.0, pull[term])))
            };
            surface.terms = (0..count(degree)).map(term).collect();
            let loss = |index: usize| {
                let Sample { taps, place, .. } = &stars[index];
                // A star's own pull on the fit is taken out again.
                let leverage: f32 = rows[index].iter().zip(&pulls[index]).map(|(a, b)| a * b).sum();
                let error =
                    energy(&surface.at(*place).0.zip(&taps.0, |a, b| a - b)) / (1.0 - leverage).powi(2);
                (error / usual / expected[index]).ln_1p()
            };
            surface.losses = (0..stars.len()).map(loss).collect();
        }
        surface
    }
}

fn count(degree: usize) -> usize {
    (degree + 1) * (degree + 2) / 2
}

/// The products of Legendre polynomials in the row and the column, up to this degree in all.
fn legendre(degree: usize, place: [f32; 2]) -> Vec<f32> {
    let [down, across] = place.map(|x| {
        let mut values = vec![1.0, x];
        for n in 1..degree {
            let order = n as f32;
            values.push(((2.0 * order + 1.0) * x * values[n] - order * values[n - 1]) / (order + 1.0));
        }
        values
    });
    let orders = (0..=degree).flat_map(|y| (0..=degree - y).map(move |x| (y, x)));
    orders.map(|(y, x)| down[y] * across[x]).collect()
}

/// What each sample adds to each term: `(Xᵀ W X + prior)⁻¹ Xᵀ W`.
fn pulls(rows: &[Vec<f32>], weights: &[f32]) -> Vec<Vec<f32>> {
    let terms = rows[0].len();
    let equation = |a: usize| {
        let weighted =
            Vec::from_iter(rows.iter().zip(weights).map(|(row, weight)| f64::from(row[a] * weight)));
        let product =
            |b: usize| rows.iter().zip(&weighted).map(|(row, own)| f64::from(row[b]) * own).sum::<f64>();
        let prior = |b: usize| if a == b && a > 0 { f64::from(TERM.powi(-2)) } else { 0.0 };
        [Vec::from_iter((0..terms).map(|b| product(b) + prior(b))), weighted].concat()
    };
    let mut system = Vec::from_iter((0..terms).map(equation));
    eliminate(&mut system, terms);
    (0..rows.len())
        .map(|sample| system.iter().map(|equation| equation[terms + sample] as f32).collect())
        .collect()
}

fn weighted_sum<'a>(terms: impl Iterator<Item = (&'a Plane, f32)>) -> Plane {
    let mut terms = terms.peekable();
    let mut sum = terms.peek().expect("there is a term").0.map(|_| 0.0);
    for (plane, weight) in terms {
        sum.values.iter_mut().zip(&plane.values).for_each(|(sum, value)| *sum += weight * value);
    }
    sum
}

fn energy(plane: &Plane) -> f32 {
    plane.values.iter().map(|value| value * value).sum()
}
