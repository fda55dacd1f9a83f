//! The networks' parameters: safetensors files with PyTorch's names and shapes.

use std::collections::BTreeMap;
use std::sync::Arc;

use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use super::archive::{self, Array, Arrays};
use super::{Ablation, Method};
use crate::error::ensure;
use crate::{Error, Result};

const BUILT_IN: [(Method, &[u8]); 3] = [
    (Method::Unified, include_bytes!("../../assets/weights/unified.safetensors")),
    (Method::Irestnet, include_bytes!("../../assets/weights/irestnet.safetensors")),
    (Method::Nbdn, include_bytes!("../../assets/weights/nbdn.safetensors")),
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
    /// For people and other programs; we go by the tensors.
    method: Option<Method>,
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
        // The built-in files say which tensors each network has.
        let schemas =
            BUILT_IN.map(|(method, bytes)| (method, SafeTensors::deserialize(bytes).expect("valid")));
        let shared = |schema: &SafeTensors| schema.names().iter().filter(|name| tensor(name).is_ok()).count();
        let (method, schema) =
            schemas.iter().max_by_key(|(_, schema)| shared(schema)).expect("three networks");
        ensure!(
            2 * shared(schema) > schema.len(),
            "it holds the weights of none of unified, irestnet and nbdn"
        );

        let mut arrays = BTreeMap::new();
        // Batch norm's counter is the one tensor that is no parameter.
        for (name, expected) in schema.iter().filter(|(_, tensor)| tensor.dtype() != Dtype::I64) {
            let tensor =
                tensor(name).map_err(|_| Error::Input(format!("it lacks {method}'s tensor {name}")))?;
            let (shape, wanted) = (tensor.shape(), expected.shape());
            ensure!(shape == wanted, "its tensor {name} has shape {shape:?}, but {method} needs {wanted:?}");
            let array = Array::read(name, &tensor)?;
            let finite = array.values.iter().all(|value| value.is_finite());
            ensure!(
                finite,
                "its tensor {name} holds NaN or infinity, as after training that diverged; use earlier weights"
            );
            arrays.insert(name.to_owned(), array);
        }
        notes.ablation.validate(*method)?;
        Ok(Self {
            method: *method,
            arrays: Arc::new(arrays),
            notes: Notes { method: Some(*method), ..notes },
        })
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

    /// The parts of `nbdn` that they were trained without.
    pub fn ablation(&self) -> Ablation {
        self.notes.ablation
    }

    /// The tensors, to change. Clones keep theirs.
    pub(crate) fn arrays_mut(&mut self) -> &mut Arrays {
        Arc::make_mut(&mut self.arrays)
    }
}
