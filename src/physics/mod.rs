//! How a scene becomes an image: the blur, the tone curve, the noise, and what was not seen.

pub mod holes;
pub mod noise;
mod observation;
mod operator;
pub mod tone;

pub use observation::{Moments, Observation};
pub use operator::{Blur, Mixture, Operator};
