//! The random numbers that batches are made from.

use unsmear::graph::{Graph, Shape};
use unsmear::train::parts::Dice;

use crate::harness;

#[test]
fn draws_have_their_distributions_and_are_independent() {
    const AXES: [u32; 3] = [2, 100, 125];
    let graph = Graph::default();
    let [dice, next] =
        [5.0, 6.0].map(|key| Dice::new([key, 9.0].map(|v| graph.constant(Shape::SCALAR, vec![v])), 2));
    let (uniform, normal) = (dice.field(AXES), dice.normal(AXES));
    let photons = |mean: f32| dice.poisson(graph.full(uniform.shape(), mean));
    // Each with its mean and variance.
    let draws = [
        (uniform, 0.5, 1.0 / 12.0),
        (uniform - next.field(AXES), 0.0, 1.0 / 6.0),
        (normal, 0.0, 1.0),
        (normal * normal.neighbour(0, 1), 0.0, 1.0),
        (normal * dice.normal(AXES), 0.0, 1.0),
        (photons(0.3), 0.3, 0.3),
        (photons(9.0), 9.0, 9.0),
        (photons(500.0), 500.0, 500.0),
    ];
    let outputs = harness::outputs(&draws.map(|(tensor, ..)| tensor));
    let results = harness::run(&graph, harness::native()[0].1, &[], &outputs);
    if let Some(&(_, target)) = harness::wgsl().first() {
        let in_wgsl = harness::run(&graph, target, &[], &outputs);
        assert_eq!(results[..2], in_wgsl[..2], "a seed gives the same batches on both back ends");
        let differences = results.concat().into_iter().zip(in_wgsl.concat()).map(|(a, b)| (a - b).abs());
        // A count of photons can round the other way.
        assert!(differences.filter(|&difference| difference > 1e-3).count() < 50);
    }
    for (index, (values, (_, mean, variance))) in results.iter().zip(draws).enumerate() {
        let moment = |power| {
            values.iter().map(|&v| (f64::from(v) - mean).powi(power)).sum::<f64>() / values.len() as f64
        };
        let standard_error = f64::sqrt(variance / values.len() as f64);
        assert!(moment(1).abs() < 4.0 * standard_error, "draw {index} is off by {}", moment(1));
        assert!((moment(2) / variance - 1.0).abs() < 0.05, "draw {index} has a variance of {}", moment(2));
    }
}
