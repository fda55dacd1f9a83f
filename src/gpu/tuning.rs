//! The shapes of kernels that only timing on a device can choose between.

use serde::Serialize;

macro_rules! knobs {
    ($($(#[$doc:meta])* $name:ident: gpu $gpu:literal, cpu $cpu:literal, of $choices:expr;)*) => {
        /// Every choice gives the same picture, to rounding. `unsmear bench --tune` times them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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
    /// How many matrices it is wide at most.
    tile_matrices: gpu 2, cpu 2, of [1, 2, 4];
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
