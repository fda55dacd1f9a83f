//! Which of a tensor's values each position of a formula's domain needs. No op mixes axes, so there
//! is one answer for each axis.

use std::rc::Rc;

use unsmear_kernels::pointwise::Steps;

use super::axes;
use crate::graph::Shape;

/// For each position along one axis of the domain, a place along that axis of a tensor.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Places {
    /// The positions themselves, of which there are so many.
    Same(u32),
    Fixed(u32),
    Listed(Rc<[u32]>),
}

/// The places along the images, channels, rows and columns.
pub type At = [Places; 4];

impl Places {
    pub fn all(len: usize) -> Self {
        if len == 1 { Self::Fixed(0) } else { Self::Same(len as u32) }
    }

    /// One for each position, or just one if they are fixed.
    pub fn list(&self) -> Vec<u32> {
        match self {
            Self::Same(len) => (0..*len).collect(),
            Self::Fixed(place) => vec![*place],
            Self::Listed(places) => places.to_vec(),
        }
    }

    pub fn map(&self, moved: impl Fn(u32) -> u32) -> Self {
        let places = Vec::from_iter(self.list().into_iter().map(moved));
        if places.iter().all(|&place| place == places[0]) {
            Self::Fixed(places[0])
        } else if places.iter().copied().eq(0..places.len() as u32) {
            Self::Same(places.len() as u32)
        } else {
            Self::Listed(places.into())
        }
    }

    /// Where they lie along an axis of this stride: a common offset, and each one's own.
    pub fn offsets(&self, stride: usize) -> (usize, Steps) {
        match self {
            Self::Same(_) => (0, Steps::Even(stride)),
            Self::Fixed(place) => (*place as usize * stride, Steps::Even(0)),
            Self::Listed(places) => {
                let step = |pair: &[u32]| pair[1].checked_sub(pair[0]);
                match step(places).filter(|&first| places.windows(2).all(|pair| step(pair) == Some(first))) {
                    Some(step) => (places[0] as usize * stride, Steps::Even(step as usize * stride)),
                    None => (0, Steps::Listed(places.iter().map(|place| place * stride as u32).collect())),
                }
            }
        }
    }
}

/// The places as a tensor of this shape sees them: axes of length 1 are broadcast.
pub fn within(shape: Shape, at: &At) -> At {
    std::array::from_fn(|axis| if shape.axes()[axis] == 1 { Places::Fixed(0) } else { at[axis].clone() })
}

pub fn plane_strides(shape: Shape) -> [usize; 4] {
    let [_, channels, height, width] = axes(shape);
    [channels * height * width, height * width, width, 1]
}

/// For pixels of so many floats each.
pub fn pixel_strides(shape: Shape, depth: usize) -> [usize; 4] {
    let [.., height, width] = axes(shape);
    [height * width * depth, 1, width * depth, depth]
}
