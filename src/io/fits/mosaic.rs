//! Which colour each sample of a colour camera's frame has.

use fitsio_pure::hdu::Hdu;

use super::cards::{number, text};
use crate::error::ensure;
use crate::{Result, Size};

pub const CARDS: [&str; 5] = ["BAYERPAT", "XBAYROFF", "YBAYROFF", "COLORTYP", "CTYPE3"];

/// The colours of the first 2x2 samples as they are stored: 0 for red, 1 for green and 2 for blue.
pub fn pattern(unit: &Hdu, size: Size) -> Result<Option<[u8; 4]>> {
    let name = text(unit, "BAYERPAT").unwrap_or_default().to_uppercase();
    if size.channels > 1 || ["", "NONE"].contains(&name.as_str()) {
        return Ok(None);
    }
    ensure!(
        ["RGGB", "BGGR", "GRBG", "GBRG"].contains(&name.as_str()),
        "its BAYERPAT is {name:?}, not RGGB, BGGR, GRBG or GBRG; demosaic it first, as Siril's `convert -debayer` does"
    );
    let is_odd = |keyword| number(unit, keyword).is_some_and(|offset| offset % 2.0 != 0.0);
    // The pattern starts from the top row, which cameras store first unless they say otherwise.
    let is_flipped = text(unit, "ROWORDER") == Some("BOTTOM-UP") && size.height.is_multiple_of(2);
    let shift = 2 * usize::from(is_odd("YBAYROFF") != is_flipped) + usize::from(is_odd("XBAYROFF"));
    let colour =
        |index: usize| "RGB".find(name.as_bytes()[index ^ shift] as char).expect("it was checked") as u8;
    Ok(Some(std::array::from_fn(colour)))
}
