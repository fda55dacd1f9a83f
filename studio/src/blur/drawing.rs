//! The PSF of a light that follows a drawn path at a steady pace.

use unsmear::{Psf, Result};

/// The path is in shares of `size` pixels. The PSF is centred on its own weight, so that the picture does not shift.
pub fn drawn(path: &[[f32; 2]], size: f32) -> Result<Psf> {
    const STEP: f32 = 0.25;
    let reach = (Psf::MAX_SIDE / 4) as f32;
    let path = Vec::from_iter(path.iter().map(|point| point.map(|at| (at * size).max(-reach).min(reach))));
    let mut dots = vec![(path.first().copied().unwrap_or_default(), 1e-6)];
    for (from, to) in path.iter().zip(path.iter().skip(1)) {
        let length = (to[0] - from[0]).hypot(to[1] - from[1]);
        let count = (length / STEP).ceil();
        let along = |index: u32| [0, 1].map(|a| from[a] + (to[a] - from[a]) * (index as f32 + 0.5) / count);
        dots.extend((0..count as u32).map(|index| (along(index), length / count)));
    }
    let total: f32 = dots.iter().map(|(_, weight)| weight).sum();
    let centre = [0, 1].map(|a| dots.iter().map(|(at, weight)| at[a] * weight).sum::<f32>() / total);
    let offsets = dots.iter().flat_map(|(at, _)| [0, 1].map(|a| (at[a] - centre[a]).abs()));
    let half = offsets.fold(0.0, f32::max).floor() + 1.0;
    let side = 2 * half as usize + 1;
    let mut taps = vec![0.0; side * side];
    for (at, weight) in dots {
        let [x, y] = [0, 1].map(|a| at[a] - centre[a] + half);
        for (column, row) in
            [(x.floor(), y.floor()), (x.ceil(), y.floor()), (x.floor(), y.ceil()), (x.ceil(), y.ceil())]
        {
            let share = |tap: f32, at: f32| if at.fract() == 0.0 { 0.5 } else { 1.0 - (tap - at).abs() };
            taps[row as usize * side + column as usize] += weight * share(column, x) * share(row, y);
        }
    }
    let mut psf = Psf::from_taps(side as u32, side as u32, &taps)?;
    psf.rough = true;
    Ok(psf)
}
