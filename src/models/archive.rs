//! Our files of tensors: safetensors, with notes as JSON under the metadata key `unsmear`.

use std::collections::{BTreeMap, HashMap};

use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::ensure;
use crate::{Error, Result};

const KEY: &str = "unsmear";
/// Raise it only together with a way to read every earlier one; see tests/product/saved.rs.
const FORMAT: u64 = 1;

#[derive(Clone, PartialEq)]
pub struct Array {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

pub type Arrays = BTreeMap<String, Array>;

impl Array {
    pub fn read(name: &str, tensor: &TensorView<'_>) -> Result<Self> {
        let bytes = tensor.data();
        let values = match tensor.dtype() {
            Dtype::F32 => bytes.as_chunks().0.iter().map(|&b| f32::from_le_bytes(b)).collect(),
            Dtype::F16 => bytes.as_chunks().0.iter().map(|&b| f16::from_le_bytes(b).to_f32()).collect(),
            Dtype::BF16 => bytes.as_chunks().0.iter().map(|&b| bf16::from_le_bytes(b).to_f32()).collect(),
            Dtype::F64 => bytes.as_chunks().0.iter().map(|&b| f64::from_le_bytes(b) as f32).collect(),
            other => {
                return Err(Error::Input(format!("its tensor {name} holds {other}; save it as f32 or f16")));
            }
        };
        Ok(Self { shape: tensor.shape().to_vec(), values })
    }
}

/// A file's tensors, and its notes if it has ours.
pub fn open<T: DeserializeOwned>(bytes: &[u8]) -> Result<(SafeTensors<'_>, Option<T>)> {
    let broken = |error| {
        Error::Input(format!(
            "it is not a whole safetensors file ({error}); copy it again, or export it as one"
        ))
    };
    let file = SafeTensors::deserialize(bytes).map_err(broken)?;
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(broken)?;
    let Some(text) = header.metadata().as_ref().and_then(|entries| entries.get(KEY)) else {
        return Ok((file, None));
    };
    let unreadable =
        |error| Error::Input(format!("it is another kind of file, or its notes are damaged ({error})"));
    let notes: Value = serde_json::from_str(text).map_err(unreadable)?;
    let format = &notes["format"];
    ensure!(
        *format == FORMAT,
        "it is in format {format}, but this release knows only {FORMAT}; update unsmear"
    );
    Ok((file, Some(serde_json::from_value(notes).map_err(unreadable)?)))
}

/// A file of these groups of arrays, each with a prefix to its names.
pub fn write(notes: &impl Serialize, groups: &[(&str, &Arrays)]) -> Vec<u8> {
    let mut notes = serde_json::to_value(notes).expect("our notes have string keys");
    notes["format"] = FORMAT.into();
    let tensors = groups.iter().flat_map(|(prefix, arrays)| {
        arrays.iter().map(move |(name, Array { shape, values })| {
            let view = TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values));
            (format!("{prefix}{name}"), view.expect("an array fills its shape"))
        })
    });
    safetensors::serialize(tensors, Some(HashMap::from([(KEY.into(), notes.to_string())])))
        .expect("a small header")
}
