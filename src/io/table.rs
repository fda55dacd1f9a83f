//! A PSF typed or exported as a table of numbers, a row to a line.

use crate::error::ensure;
use crate::{Error, Image, Result, Size};

pub const EXTENSIONS: [&str; 4] = ["txt", "csv", "tsv", "dat"];

pub fn parse(text: &str) -> Result<Image> {
    // A spreadsheet's errors, such as #DIV/0! and #N/A, start as comments do.
    let is_comment = |line: &str| {
        line.starts_with('#') && !line.starts_with("#N/A") && !line.contains(['!', '?'])
            || line.starts_with("# ")
    };
    let lines =
        text.trim_start_matches('\u{feff}').split(['\n', '\r']).filter(|line| !is_comment(line.trim_start()));
    let lines = Vec::from_iter(
        lines.filter(|line| line.contains(|c: char| !c.is_whitespace() && !",;\"".contains(c))),
    );
    // Where semicolons or tabs part the columns, a comma is the decimal mark.
    let separator = [';', '\t', ',']
        .into_iter()
        .find(|&separator| lines.iter().any(|line| line.trim().contains(separator)));
    let (mut taps, mut width) = (Vec::new(), None);
    for (row, line) in (1..).zip(&lines) {
        let is_separator = |c: char| separator.map_or(c.is_whitespace(), |separator| c == separator);
        let line = line.trim_end_matches(|c: char| c.is_whitespace() || is_separator(c));
        let cells = line.split(is_separator).filter(|cell| separator.is_some() || !cell.is_empty());
        let before = taps.len();
        for cell in cells.map(|cell| cell.trim().trim_matches('"').trim()) {
            let tap = cell.replace(',', ".").replace('−', "-").parse::<f32>();
            taps.push(tap.map_err(|_| {
                Error::Input(format!(
                    "{cell:?} in row {row} is not a number; leave only the taps, with no headings"
                ))
            })?);
        }
        let (count, first) = (taps.len() - before, *width.get_or_insert(taps.len()));
        ensure!(count == first, "row {row} has {count} numbers, but the first has {first}; fill every cell");
    }
    let width = width.ok_or_else(|| Error::Input("it holds no numbers".into()))?;
    Image::new(Size { width: width as u32, height: lines.len() as u32, channels: 1 }, taps)
}
