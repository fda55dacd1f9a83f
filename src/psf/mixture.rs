//! Many PSFs as mixtures of a few of them, since each of those few costs a convolution.
//!
//! Shares are never negative and add up to 1. So a mixture keeps the flux, and whatever a method derives
//! from each part, such as an inverse filter, can be mixed in the same shares.

/// More would cost more than they mend.
pub const MOST_PARTS: usize = 12;
/// A PSF is matched once it is off by less than this share of its norm.
const TOLERANCE: f32 = 0.08;

#[derive(Debug, PartialEq)]
pub struct Mixture {
    /// Which of the PSFs are the parts.
    pub cells: Vec<usize>,
    /// For each PSF, the share of each part.
    pub shares: Vec<Vec<f32>>,
}

impl Mixture {
    /// Begins with the sharpest, and then adds whichever is matched worst.
    pub fn of(psfs: &[&[f32]]) -> Self {
        let energies = Vec::from_iter(psfs.iter().map(|psf| dot(psf, psf)));
        let mut cells = Vec::new();
        let mut overlaps = vec![Vec::new(); psfs.len()];
        let mut next = greatest(&energies);
        loop {
            cells.push(next);
            overlaps.iter_mut().zip(psfs).for_each(|(overlaps, psf)| overlaps.push(dot(psf, psfs[next])));
            let gram = Vec::from_iter(cells.iter().map(|&cell| &overlaps[cell][..]));
            let fit = |index: usize| Fit { gram: &gram, overlaps: &overlaps[index], energy: energies[index] };
            let all = Vec::from_iter(0..cells.len());
            let errors = Vec::from_iter((0..psfs.len()).map(fit).map(|fit| fit.error(&fit.shares(&all))));
            next = greatest(&errors);
            if errors[next] < TOLERANCE * TOLERANCE || cells.len() == MOST_PARTS {
                let shares = (0..psfs.len()).map(|index| fit(index).fewest_shares()).collect();
                return Self { cells, shares };
            }
        }
    }
}

/// Matching one PSF, by the dot products of the parts with each other, of it with them, and of it with itself.
struct Fit<'a> {
    gram: &'a [&'a [f32]],
    overlaps: &'a [f32],
    energy: f32,
}

impl Fit<'_> {
    /// The square of what a mixture is off by, as a share of the PSF's norm.
    fn error(&self, shares: &[f32]) -> f32 {
        let mixed = Vec::from_iter(self.gram.iter().map(|row| dot(row, shares)));
        1.0 + (dot(&mixed, shares) - 2.0 * dot(self.overlaps, shares)) / self.energy
    }

    /// The best mixture of these parts. Each step moves some share from the least useful to the most.
    fn shares(&self, parts: &[usize]) -> Vec<f32> {
        const STEPS: usize = 100;
        let gram = self.gram;
        let mut shares = vec![0.0; gram.len()];
        shares[parts[0]] = 1.0;
        for _ in 0..STEPS {
            let uses =
                Vec::from_iter(self.overlaps.iter().zip(gram).map(|(own, row)| own - dot(row, &shares)));
            let by_use = |a: &&usize, b: &&usize| uses[**a].total_cmp(&uses[**b]);
            let to = *parts.iter().max_by(by_use).expect("there is a part");
            let from =
                *parts.iter().filter(|&&part| shares[part] > 0.0).min_by(by_use).expect("they add up to 1");
            let distance = gram[to][to] + gram[from][from] - 2.0 * gram[to][from];
            if distance <= 0.0 {
                break;
            }
            let moved = ((uses[to] - uses[from]) / distance).min(shares[from]);
            shares[from] -= moved;
            shares[to] += moved;
        }
        shares
    }

    /// The same without the parts that hardly help, since a tile pays for every part that it has any share of.
    fn fewest_shares(&self) -> Vec<f32> {
        let mut parts = Vec::from_iter(0..self.gram.len());
        let mut best = self.shares(&parts);
        let allowed = self.error(&best) + (TOLERANCE / 2.0).powi(2);
        parts.sort_by(|&a, &b| best[b].total_cmp(&best[a]));
        for count in (1..parts.len()).rev() {
            let fewer = self.shares(&parts[..count]);
            if self.error(&fewer) > allowed {
                break;
            }
            best = fewer;
        }
        best
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The index of the greatest value.
fn greatest(values: &[f32]) -> usize {
    (0..values.len()).max_by(|&a, &b| values[a].total_cmp(&values[b])).expect("there are some")
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn mixtures_of_a_few_are_matched_by_about_as_few() {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        for count in 1..=6 {
            let mut draw = |len: usize| {
                let values = Vec::from_iter((0..len).map(|_| random.random::<f32>().powi(6)));
                Vec::from_iter(values.iter().map(|value| value / values.iter().sum::<f32>()))
            };
            let mut psfs = Vec::from_iter((0..count).map(|_| draw(49)));
            let mix = |psfs: &[Vec<f32>], parts: &[usize], shares: &[f32]| {
                let tap =
                    |tap: usize| parts.iter().zip(shares).map(|(&part, share)| share * psfs[part][tap]).sum();
                Vec::<f32>::from_iter((0..49).map(tap))
            };
            for _ in 0..30 {
                psfs.push(mix(&psfs, &Vec::from_iter(0..count), &draw(count)));
            }
            let mixture = Mixture::of(&Vec::from_iter(psfs.iter().map(Vec::as_slice)));
            // The sharpest, which comes first, may itself be a mixture.
            assert!((count..=count + 1).contains(&mixture.cells.len()));
            for (psf, shares) in psfs.iter().zip(&mixture.shares) {
                assert!(
                    shares.iter().all(|&share| share >= 0.0)
                        && (shares.iter().sum::<f32>() - 1.0).abs() < 1e-5
                );
                let errors =
                    Vec::from_iter(mix(&psfs, &mixture.cells, shares).iter().zip(psf).map(|(a, b)| a - b));
                assert!(dot(&errors, &errors) < TOLERANCE * TOLERANCE * dot(psf, psf));
            }
        }
    }
}
