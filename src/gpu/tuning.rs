//! The shapes of kernels that only timing on a device can choose between.

use serde::{Deserialize, Serialize};

use crate::Result;

/// A smaller gain may be chance.
const LEAST_GAIN: f64 = 1.03;

macro_rules! knobs {
    ($($(#[$doc:meta])* $name:ident: gpu $gpu:literal, cpu $cpu:literal, of $choices:expr;)*) => {
        /// Every choice gives the same picture, to rounding.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub struct Tuning { $($(#[$doc])* pub $name: u32),* }

        impl Tuning {
            pub const KNOBS: &[Knob] = &[
                $(Knob { name: stringify!($name), choices: &$choices, field: |tuning| &mut tuning.$name }),*
            ];

            pub(super) fn new(cpu: bool) -> Self {
                if cpu { Self { $($name: $cpu),* } } else { Self { $($name: $gpu),* } }
            }
        }
    };
}

knobs! {
    /// The pixels of a register-tiled layer that one thread computes. A CPU pays for each weight
    /// that it loads, so there a thread uses it on more pixels.
    thread_rows: gpu 4, cpu 8, of [2, 4, 8, 16];
    /// The quads of channels that it computes for each of them.
    thread_quads: gpu 4, cpu 4, of [1, 2, 4, 8];
    /// How many threads' quads, or how many matrices, a layer's tile is deep at most.
    tile_depth: gpu 4, cpu 4, of [1, 2, 3, 4];
    /// Whether plain 3x3 layers go by Winograd's method where there are no matrices.
    winograd: gpu 0, cpu 0, of [0, 1];
    /// How many matrices a tile is wide at most.
    tile_matrices: gpu 2, cpu 2, of [1, 2];
    /// The subgroups that share a tile of matrices, and the most rows that each computes.
    tile_subgroups: gpu 8, cpu 8, of [4, 8];
    subgroup_rows: gpu 1, cpu 1, of [1, 2, 4];
    /// How many matrices of input channels are staged at a time, at most.
    chunk_matrices: gpu 1, cpu 1, of [1, 2, 4];
    /// A layer takes smaller tiles rather than have fewer workgroups, which would leave cores idle.
    least_workgroups: gpu 128, cpu 0, of [0, 64, 128, 256, 512];
    /// The largest radix for a short line. A GPU is bound by latency there, and smaller radices use
    /// more threads.
    short_radix: gpu 8, cpu 16, of [4, 8, 16];
    long_radix: gpu 16, cpu 16, of [8, 16];
    /// Neighbouring columns share memory sectors, so a workgroup transforms several.
    short_columns: gpu 4, cpu 8, of [2, 4, 8];
    long_columns: gpu 8, cpu 8, of [2, 4, 8];
    /// The values of a line for which an FFT has one thread.
    thread_values: gpu 8, cpu 8, of [4, 8, 16];
    /// The most threads that it has.
    fft_threads: gpu 256, cpu 256, of [64, 128, 256];
}

impl Tuning {
    /// Turns one knob after another, and keeps each choice that is faster. `time` is told which one
    /// was turned, if any, and gives infinity for a tuning that cannot be used.
    pub async fn fastest<'k>(
        self,
        knobs: impl Iterator<Item = &'k Knob>,
        mut time: impl AsyncFnMut(Option<(&str, u32)>, Self) -> Result<f64>,
    ) -> Result<Self> {
        let mut best = self;
        let mut least = time(None, best).await?;
        for knob in knobs {
            for (choice, tuning) in knob.alternatives(best) {
                let seconds = time(Some((knob.name, choice)), tuning).await?;
                if seconds * LEAST_GAIN < least {
                    (best, least) = (tuning, seconds);
                }
            }
        }
        Ok(best)
    }

    /// Whether each knob is at one of its choices, which a saved tuning need not be.
    pub(super) fn is_valid(mut self) -> bool {
        Self::KNOBS.iter().all(|knob| knob.choices.contains((knob.field)(&mut self)))
    }
}

/// One field of a [`Tuning`].
pub struct Knob {
    pub name: &'static str,
    pub choices: &'static [u32],
    field: fn(&mut Tuning) -> &mut u32,
}

impl Knob {
    /// Each other choice, and the tuning with it.
    pub fn alternatives(&self, from: Tuning) -> impl Iterator<Item = (u32, Tuning)> {
        let turned = move |&choice: &u32| {
            let mut tuning = from;
            *(self.field)(&mut tuning) = choice;
            (choice, tuning)
        };
        self.choices.iter().map(turned).filter(move |&(_, tuning)| tuning != from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_clear_gains_are_kept() {
        let start = Tuning::new(false);
        let time = async |_: Option<(&str, u32)>, tuning: Tuning| {
            let slight = if tuning.long_radix == 8 { 0.99 } else { 1.0 };
            let unusable = if tuning.thread_rows == 16 { f64::INFINITY } else { 1.0 };
            Ok(slight * unusable / f64::from(tuning.thread_rows * tuning.subgroup_rows))
        };
        let best = pollster::block_on(start.fastest(Tuning::KNOBS.iter(), time)).unwrap();
        assert_eq!(best, Tuning { thread_rows: 8, subgroup_rows: 4, ..start });
        assert!(best.is_valid() && !Tuning { tile_depth: 0, ..start }.is_valid());
    }
}
