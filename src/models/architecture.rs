//! How deep and how wide a network is.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::NBDN_STAGES;
use crate::error::{Error, Result, ensure};
use crate::method::Method;

const MOST_WIDTH: u32 = 256;

/// A network's size. Weights carry theirs. It parses from text such as `3:32,64,96`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Architecture {
    /// The unfolded stages or layers.
    pub stages: u32,
    /// The features of its prior at each scale, from the finest.
    pub widths: Vec<u32>,
}

impl Architecture {
    /// That of a file which states none. These must never change, since saved files rely on them.
    pub(crate) fn original(network: Method) -> Self {
        let (stages, widths) = match network {
            Method::Irestnet => (40, vec![64]),
            Method::Nbdn => (NBDN_STAGES, vec![8, 16, 32]),
            Method::Finder => (1, vec![32, 64, 24]),
            _ => (5, vec![48, 96, 128]),
        };
        Self { stages, widths }
    }

    pub(crate) fn validate(&self, network: Method) -> Result<()> {
        let original = Self::original(network);
        ensure!(
            self.widths.len() == original.widths.len(),
            "{network} has an architecture such as {original}, with as many widths, not {self}"
        );
        ensure!(
            self.widths.iter().all(|width| width % 8 == 0 && (8..=MOST_WIDTH).contains(width)),
            "each width must be a multiple of 8 up to {MOST_WIDTH}, unlike those of {self}"
        );
        ensure!(
            network != Method::Nbdn || self.stages == NBDN_STAGES,
            "nbdn has weights for {NBDN_STAGES} stages; to run more or fewer, set the stages of its ablation"
        );
        let most = 3 * original.stages;
        ensure!(
            (1..=most).contains(&self.stages),
            "{network} takes from 1 to {most} stages, not {}",
            self.stages
        );
        Ok(())
    }
}

impl FromStr for Architecture {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = |word: &str| word.trim().parse().ok();
        let parsed = text.split_once(':').and_then(|(stages, widths)| {
            Some(Self {
                stages: number(stages)?,
                widths: widths.split(',').map(number).collect::<Option<_>>()?,
            })
        });
        parsed.ok_or_else(|| Error::Input("give the stages and then the widths, such as 3:32,64,96".into()))
    }
}

impl std::fmt::Display for Architecture {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.stages, Vec::from_iter(self.widths.iter().map(u32::to_string)).join(","))
    }
}
