//! Checking one row of the op table, between guard values, on some targets.

use unsmear::Tier;
use unsmear::engine::Target;
use unsmear::graph::{Graph, Keep, Tensor};

use crate::harness;
use crate::plain::Array;

type Record = Box<dyn for<'g> Fn(&[Tensor<'g>]) -> Tensor<'g>>;
type Plain = Box<dyn Fn(&[Array]) -> Array>;

pub struct Row {
    name: String,
    inputs: Vec<Array>,
    record: Record,
    plain: Plain,
    /// How many of the inputs, from the first on, have a gradient.
    varying: usize,
    /// It runs in the tier's precision, and so on every tier.
    tiered: bool,
}

impl Row {
    pub fn new<const N: usize>(
        name: impl ToString,
        inputs: [Array; N],
        record: impl for<'g> Fn([Tensor<'g>; N]) -> Tensor<'g> + 'static,
        plain: impl Fn([&Array; N]) -> Array + 'static,
    ) -> Self {
        Self {
            name: format!("{} on {:?}", name.to_string(), inputs[0].shape.axes()),
            inputs: inputs.into(),
            record: Box::new(move |tensors| record(std::array::from_fn(|index| tensors[index]))),
            plain: Box::new(move |arrays| plain(std::array::from_fn(|index| &arrays[index]))),
            varying: N,
            tiered: false,
        }
    }

    pub fn varying(self, count: usize) -> Self {
        Self { varying: count, ..self }
    }

    pub fn tiered(self) -> Self {
        Self { tiered: true, ..self }
    }

    /// A random direction for an input, and the slope of `<result, probe>` along it.
    fn slope(&self, input: usize, probe: &Array, seed: u64) -> (Array, f64) {
        const STEP: f64 = 1e-7;
        let direction = Array::random(self.inputs[input].shape, -1.0, 1.0, seed);
        let [ahead, behind] = [STEP, -STEP].map(|step| {
            let mut inputs = self.inputs.clone();
            inputs[input] = inputs[input].zip(&direction, |value, change| value + step * change);
            (self.plain)(&inputs)
        });
        let slopes = ahead.zip(&behind, |a, b| (a - b) / (2.0 * STEP));
        (direction, slopes.dot(probe).values.iter().sum())
    }

    pub fn check(&self, targets: &[(String, Target)]) {
        let expected = (self.plain)(&self.inputs);
        let probe = Array::random(expected.shape, -1.0, 1.0, 99);
        let graph = Graph::default();
        let inputs = harness::inputs(&graph, self.inputs.iter().chain([&probe]));
        let tensors = Vec::from_iter(inputs.iter().map(|(tensor, _)| *tensor));
        let mut results = vec![(self.record)(&tensors).settle(); 1 + self.varying];
        assert_eq!(results[0].shape(), expected.shape, "{}", self.name);
        let (seed, leaves) = (tensors[self.inputs.len()], &tensors[..self.varying]);
        results[0].backward(seed, leaves, Keep::Everything, |index, gradient| results[1 + index] = gradient);
        let outputs = harness::outputs(&results);
        let slopes =
            (0..self.varying).flat_map(|input| [50, 51].map(|seed| (input, self.slope(input, &probe, seed))));
        let slopes = Vec::from_iter(slopes);

        for &(ref target_name, target) in
            targets.iter().filter(|(_, target)| self.tiered || target.tier() == Tier::F32)
        {
            // Relative to the largest value: some tens of f32's rounding steps, or a few of f16's.
            let (name, tolerance) = (&self.name, if target.tier() == Tier::F32 { 1e-5 } else { 3e-3 });
            let results = harness::run(&graph, target, &inputs, &outputs);
            let largest = expected.values.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
            for (index, (&ours, exact)) in results[0].iter().zip(&expected.values).enumerate() {
                let is_close = (f64::from(ours) - exact).abs() <= tolerance * largest;
                assert!(is_close, "{name}, {target_name}: value {index} is {ours}, not {exact}");
            }
            for (input, (direction, exact)) in &slopes {
                let terms =
                    || results[1 + input].iter().zip(&direction.values).map(|(&g, v)| f64::from(g) * v);
                let (ours, scale) =
                    (terms().sum::<f64>(), terms().map(|term| term * term).sum::<f64>().sqrt());
                let is_close = (ours - exact).abs() <= 4.0 * tolerance * scale;
                assert!(is_close, "{name}, {target_name}: the slope by input {input} is {ours}, not {exact}");
            }
        }
    }
}
