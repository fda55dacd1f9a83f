//! The networks' parameters: safetensors files with PyTorch's names and shapes.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use half::{bf16, f16};
use safetensors::{Dtype, SafeTensors};

use super::Method;
use crate::error::ensure;
use crate::graph::{Convolution, Graph, Shape, Tensor};
use crate::{Error, Result};

const BUILT_IN: [(Method, &[u8]); 3] = [
    (Method::Unified, include_bytes!("../../assets/weights/unified.safetensors")),
    (Method::Irestnet, include_bytes!("../../assets/weights/irestnet.safetensors")),
    (Method::Nbdn, include_bytes!("../../assets/weights/nbdn.safetensors")),
];

struct Array {
    shape: Vec<usize>,
    values: Vec<f32>,
}

/// One network's parameters. Clones share them.
#[derive(Clone)]
pub struct Weights {
    method: Method,
    arrays: Arc<BTreeMap<String, Array>>,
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
        let file = SafeTensors::deserialize(bytes).map_err(|error| {
            Error::Input(format!(
                "it is not a whole safetensors file ({error}); copy it again, or export it as one"
            ))
        })?;
        // The built-in files say which tensors each network has.
        let schemas =
            BUILT_IN.map(|(method, bytes)| (method, SafeTensors::deserialize(bytes).expect("valid")));
        let shared =
            |schema: &SafeTensors| schema.names().iter().filter(|name| file.tensor(name).is_ok()).count();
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
                file.tensor(name).map_err(|_| Error::Input(format!("it lacks {method}'s tensor {name}")))?;
            let (shape, wanted) = (tensor.shape().to_vec(), expected.shape());
            ensure!(shape == wanted, "its tensor {name} has shape {shape:?}, but {method} needs {wanted:?}");
            let values = floats(tensor.dtype(), tensor.data()).ok_or_else(|| {
                Error::Input(format!("its tensor {name} holds {}; save it as f32 or f16", tensor.dtype()))
            })?;
            let finite = values.iter().all(|value| value.is_finite());
            ensure!(
                finite,
                "its tensor {name} holds NaN or infinity, as after training that diverged; use earlier weights"
            );
            arrays.insert(name.to_owned(), Array { shape, values });
        }
        Ok(Self { method: *method, arrays: Arc::new(arrays) })
    }

    /// The network that these weights are for.
    pub fn method(&self) -> Method {
        self.method
    }
}

fn floats(dtype: Dtype, bytes: &[u8]) -> Option<Vec<f32>> {
    Some(match dtype {
        Dtype::F32 => bytes.as_chunks().0.iter().map(|&b| f32::from_le_bytes(b)).collect(),
        Dtype::F16 => bytes.as_chunks().0.iter().map(|&b| f16::from_le_bytes(b).to_f32()).collect(),
        Dtype::BF16 => bytes.as_chunks().0.iter().map(|&b| bf16::from_le_bytes(b).to_f32()).collect(),
        Dtype::F64 => bytes.as_chunks().0.iter().map(|&b| f64::from_le_bytes(b) as f32).collect(),
        _ => return None,
    })
}

/// Weights as nodes of a graph. A layer that is applied many times is recorded once.
pub struct Parameters<'g> {
    graph: &'g Graph,
    weights: Weights,
    recorded: RefCell<HashMap<String, Tensor<'g>>>,
}

impl<'g> Parameters<'g> {
    pub fn new(graph: &'g Graph, weights: Weights) -> Self {
        Self { graph, weights, recorded: RefCell::default() }
    }

    pub fn values(&self, name: &str) -> &[f32] {
        &self.weights.arrays[name].values
    }

    /// A vector has a value per channel; anything else keeps its axes, from the first on.
    pub fn get(&self, name: &str) -> Tensor<'g> {
        let Array { shape, values } = &self.weights.arrays[name];
        let axis = |index: usize| shape.get(index).map_or(1, |&len| len as u32);
        let shape = match shape.len() {
            1 => Shape::SCALAR.with_channels(axis(0)),
            _ => Shape::new(axis(0), axis(1), axis(2), axis(3)),
        };
        let mut recorded = self.recorded.borrow_mut();
        *recorded.entry(name.to_owned()).or_insert_with(|| self.graph.constant(shape, values.clone()))
    }

    /// The `index`th value of a tensor, as a constant of its own.
    pub fn element(&self, name: &str, index: usize) -> Tensor<'g> {
        self.graph.constant(Shape::SCALAR, vec![self.values(name)[index]])
    }

    pub fn per_channel(&self, name: &str) -> Tensor<'g> {
        self.graph.per_channel(self.values(name).to_vec())
    }

    /// The convolution layer of this name, with its bias if it has one.
    pub fn conv(&self, name: &str, geometry: Convolution, sources: &[Tensor<'g>]) -> Tensor<'g> {
        let features = geometry.apply(self.get(&format!("{name}.weight")), sources);
        let bias = format!("{name}.bias");
        if self.weights.arrays.contains_key(&bias) { features + self.per_channel(&bias) } else { features }
    }

    /// The same for a plain 3x3 layer with one source.
    pub fn conv3(&self, name: &str, source: Tensor<'g>) -> Tensor<'g> {
        self.conv(name, Convolution::PLAIN, &[source])
    }
}
