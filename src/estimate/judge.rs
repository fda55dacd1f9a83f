//! Predicting what restoring by a candidate will gain. tests/reference/judge.py fits the network.

use std::sync::LazyLock;

use serde::Deserialize;

static NETWORK: LazyLock<Network> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../assets/judge.json")).expect("our own file"));

#[derive(Deserialize)]
struct Network {
    /// The least and the greatest value of each input that it can make sense of.
    ranges: Vec<[f32; 2]>,
    /// Each unit has a weight for each input, and then its bias.
    hidden: Vec<Vec<f32>>,
    outputs: [Vec<f32>; 2],
}

#[derive(Clone, Copy, Debug)]
pub struct Forecast {
    /// In dB.
    pub gain: f32,
    /// The probability that the picture loses no more than half a dB.
    pub safety: f32,
}

pub fn forecast(inputs: &[f32]) -> Forecast {
    let Network { ranges, hidden, outputs } = &*NETWORK;
    assert_eq!(inputs.len(), ranges.len());
    let inputs =
        Vec::from_iter(inputs.iter().zip(ranges).map(|(input, &[least, most])| input.clamp(least, most)));
    let features = Vec::from_iter(hidden.iter().map(|unit| weighted_sum(unit, &inputs).tanh()));
    let [gain, harm] = outputs.each_ref().map(|unit| weighted_sum(unit, &features));
    Forecast { gain: gain.sinh(), safety: 1.0 / (1.0 + harm.exp()) }
}

fn weighted_sum(unit: &[f32], inputs: &[f32]) -> f32 {
    unit.iter().zip(inputs.iter().chain([&1.0])).map(|(weight, input)| weight * input).sum()
}
