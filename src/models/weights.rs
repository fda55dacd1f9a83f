//! The networks' parameters: safetensors files with PyTorch's names and shapes.

use std::collections::BTreeMap;
use std::sync::Arc;

use safetensors::SafeTensors;
use serde::{Deserialize, Serialize};

use super::archive::{self, Array, Arrays};
use super::schema::Schema;
use super::{Ablation, Architecture};
use crate::error::{Error, Result, ensure};
use crate::method::Method;

const BUILT_IN: [(Method, &[u8]); 4] = [
    (Method::Unified, include_bytes!("../../assets/weights/unified.safetensors")),
    (Method::Irestnet, include_bytes!("../../assets/weights/irestnet.safetensors")),
    (Method::Nbdn, include_bytes!("../../assets/weights/nbdn.safetensors")),
    (Method::Finder, include_bytes!("../../assets/weights/finder.safetensors")),
];

/// One network's parameters. Clones share them.
#[derive(Clone)]
pub struct Weights {
    method: Method,
    pub(crate) arrays: Arc<Arrays>,
    pub(crate) notes: Notes,
}

/// What a file says besides its tensors. One from PyTorch says nothing.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Notes {
    /// With the original architecture, we go by the tensors instead.
    method: Option<Method>,
    /// None for the original one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    architecture: Option<Architecture>,
    pub ablation: Ablation,
    /// How they were trained.
    pub training: Option<serde_json::Value>,
}

impl std::fmt::Debug for Weights {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Weights").field("method", &self.method).finish_non_exhaustive()
    }
}

impl Weights {
    /// The weights embedded in the library, if the method is a network.
    pub fn built_in(method: Method) -> Option<Self> {
        let (_, bytes) = BUILT_IN.iter().find(|(network, _)| *network == method)?;
        Some(Self::from_safetensors(bytes).expect("the built-in weights are valid"))
    }

    /// Random weights to train from. The architecture must be valid for the network.
    #[doc(hidden)]
    pub fn untrained(network: Method, architecture: Option<Architecture>, seed: u64) -> Self {
        let notes = Notes { method: Some(network), architecture, ..Notes::default() };
        let mut weights = Self { method: network, arrays: Arc::default(), notes };
        weights.arrays = Arc::new(Schema::of(network, &weights.architecture()).first_values(seed));
        weights
    }

    /// Reads a safetensors file, and tells from its tensors which network it is for.
    ///
    /// # Errors
    ///
    /// Fails if a tensor of that network is missing, has another shape, or is not finite.
    pub fn from_safetensors(bytes: &[u8]) -> Result<Self> {
        let (file, notes) = archive::open(bytes)?;
        Self::from_tensors(&file, "", notes.unwrap_or_default())
    }

    /// From the tensors whose names start with `prefix`.
    pub(crate) fn from_tensors(file: &SafeTensors<'_>, prefix: &str, notes: Notes) -> Result<Self> {
        let tensor = |name: &str| file.tensor(&format!("{prefix}{name}"));
        let method = match (&notes.architecture, notes.method) {
            (Some(_), Some(stated)) if stated.is_network() => stated,
            _ => recognise(|name| tensor(name).is_ok())?,
        };
        let architecture = notes.architecture.clone().unwrap_or_else(|| Architecture::original(method));
        architecture.validate(method)?;

        let mut arrays = BTreeMap::new();
        for (name, wanted) in Schema::of(method, &architecture).shapes() {
            let tensor =
                tensor(name).map_err(|_| Error::Input(format!("it lacks {method}'s tensor {name}")))?;
            let shape = tensor.shape();
            ensure!(shape == wanted, "its tensor {name} has shape {shape:?}, but {method} needs {wanted:?}");
            let array = Array::read(name, &tensor)?;
            let finite = array.values.iter().all(|value| value.is_finite());
            ensure!(
                finite,
                "its tensor {name} holds NaN or infinity, as after training that diverged; use earlier weights"
            );
            arrays.insert(name.to_owned(), array);
        }
        notes.ablation.validate(method)?;
        Ok(Self { method, arrays: Arc::new(arrays), notes: Notes { method: Some(method), ..notes } })
    }

    /// A safetensors file of these weights in f32, which PyTorch can load too. Its metadata holds
    /// the format's version, the method and how they were trained.
    pub fn to_safetensors(&self) -> Vec<u8> {
        archive::write(&self.notes, &[("", &self.arrays)])
    }

    /// The network that these weights are for.
    pub fn method(&self) -> Method {
        self.method
    }

    /// How deep and how wide that network is.
    pub fn architecture(&self) -> Architecture {
        self.notes.architecture.clone().unwrap_or_else(|| Architecture::original(self.method))
    }

    /// The parts of `nbdn` that they were trained without.
    pub fn ablation(&self) -> Ablation {
        self.notes.ablation
    }

    /// The tensors, to change. Clones keep theirs.
    pub(crate) fn arrays_mut(&mut self) -> &mut Arrays {
        Arc::make_mut(&mut self.arrays)
    }
}

/// The network that has most of its tensors in a file, by their names.
fn recognise(has_tensor: impl Fn(&str) -> bool) -> Result<Method> {
    let is_mostly_there = |&network: &Method| {
        let schema = Schema::of(network, &Architecture::original(network));
        2 * schema.shapes().filter(|(name, _)| has_tensor(name)).count() > schema.shapes().len()
    };
    let found = BUILT_IN.map(|(network, _)| network).into_iter().find(is_mostly_there);
    found.ok_or_else(|| Error::Input("it holds the weights of none of unified, irestnet and nbdn".into()))
}
