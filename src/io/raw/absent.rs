//! What a build without the feature `raw` says of a sensor's own data.

use super::{Format, Picture};
use crate::{Error, Image, Result};

#[derive(Clone, Debug)]
pub struct Camera;

fn refusal() -> Error {
    let advice = "develop it to a 16-bit TIFF first, or use the unsmear app or command";
    Error::Input(format!("it is a camera's RAW file or a colour mosaic; {advice}"))
}

pub fn decode(_: &[u8]) -> Result<Picture> {
    Err(refusal())
}

pub fn demosaiced(_: &Image, _: [u8; 4]) -> Result<Image> {
    Err(refusal())
}

pub fn encode(_: &Picture, _: &Camera) -> Result<Vec<u8>> {
    Err(refusal())
}

pub fn developed(_: &Picture, _: &Camera, _: Format) -> Result<Picture> {
    Err(refusal())
}
