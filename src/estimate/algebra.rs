//! Small systems of linear equations.

/// Gauss-Jordan elimination of the first so many columns, whose square must be positive definite. Those
/// rows then end in the solutions.
pub fn eliminate(system: &mut [impl AsMut<[f64]>], unknowns: usize) {
    for pivot in 0..unknowns {
        let row = system[pivot].as_mut();
        let scaled = Vec::from_iter(row.iter().map(|value| value / row[pivot]));
        for equation in system.iter_mut().map(AsMut::as_mut) {
            let factor = equation[pivot];
            equation.iter_mut().zip(&scaled).for_each(|(value, scaled)| *value -= factor * scaled);
        }
        system[pivot].as_mut().copy_from_slice(&scaled);
    }
}

/// The normal equations of a fit. Each sample is its weight, and then three terms and the value that they should give.
pub fn normal_equations(samples: impl Iterator<Item = (f32, [f32; 4])>) -> [[f64; 4]; 4] {
    let mut products = [[0.0; 4]; 4];
    for (weight, row) in samples {
        let row = row.map(f64::from);
        for (equation, own) in products.iter_mut().zip(row) {
            equation.iter_mut().zip(row).for_each(|(sum, other)| *sum += f64::from(weight) * own * other);
        }
    }
    products
}
