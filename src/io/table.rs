//! A PSF typed or exported as a table of numbers, a row to a line. A table that holds more than its
//! taps would still give a picture, and a bad one, so it is refused.

use std::collections::BTreeSet;

use crate::error::ensure;
use crate::{Error, Image, Result, Size};

pub const EXTENSIONS: [&str; 4] = ["txt", "csv", "tsv", "dat"];

pub fn parse(text: &str) -> Result<Image> {
    let cells = cells(text)?;
    let rows = (1..).zip(&cells).map(|(row, cells)| cells.iter().map(|cell| number(cell, row)).collect());
    let rows: Vec<Vec<f32>> = rows.collect::<Result<_>>()?;
    let width = rows.first().ok_or_else(|| Error::Input("it holds no numbers".into()))?.len();
    for (row, count) in (1..).zip(rows.iter().map(Vec::len)) {
        ensure!(count == width, "row {row} has {count} numbers, but the first has {width}; fill every cell");
    }
    refuse_labels(&rows)?;
    refuse_thousands(&cells.concat(), &rows.concat())?;
    Image::new(Size { width: width as u32, height: rows.len() as u32, channels: 1 }, rows.concat())
}

fn cells(text: &str) -> Result<Vec<Vec<String>>> {
    // A spreadsheet's errors, such as #DIV/0! and #N/A, start as comments do.
    let is_comment = |line: &str| {
        line.starts_with('#') && !line.starts_with("#N/A") && !line.contains(['!', '?'])
            || line.starts_with("# ")
    };
    let is_blank = |line: &str| line.chars().all(|letter| letter.is_whitespace() || ",;\"".contains(letter));
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
    let lines = Vec::from_iter(lines.filter(|line| !is_comment(line.trim_start()) && !is_blank(line)));
    // Where semicolons or tabs part the columns, a comma is the decimal mark.
    let is_used = |separator: &u8| lines.iter().any(|line| line.trim().as_bytes().contains(separator));
    let separator = b";\t,".iter().copied().find(is_used);

    let text = lines.join("\n");
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).delimiter(separator.unwrap_or(b' '));
    let row = |record: csv::Result<csv::StringRecord>| {
        let record = record.map_err(super::refused)?;
        let cells = record.iter().map(|cell| cell.trim().trim_matches('"').trim().to_owned());
        let mut cells = Vec::from_iter(cells.filter(|cell| separator.is_some() || !cell.is_empty()));
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        let is_fraction = |cell: &&String| {
            cell.len() > 1 && cell.starts_with('0') && cell.bytes().all(|byte| byte.is_ascii_digit())
        };
        if let Some(cell) = cells.iter().skip(1).find(is_fraction).filter(|_| separator == Some(b',')) {
            let cause = "so commas seem both to part the columns and to stand within numbers";
            return Err(Error::Input(format!("a cell is {cell:?}, {cause}; save it with decimal points")));
        }
        Ok(cells)
    };
    reader.from_reader(text.as_bytes()).into_records().map(row).collect()
}

fn number(cell: &str, row: usize) -> Result<f32> {
    cell.replace(',', ".").replace('−', "-").parse().map_err(|_| {
        Error::Input(format!(
            "{cell:?} in row {row} is not a plain number; leave only the taps, with no headings, units or \
             thousands separators"
        ))
    })
}

fn refuse_labels(rows: &[Vec<f32>]) -> Result<()> {
    let column = |index: usize| Vec::from_iter(rows.iter().map(|row| row[index]));
    let counts = |cells: &[f32]| {
        cells.len() >= 3 && cells.array_windows().all(|[a, b]| b - a == 1.0 && a.fract() == 0.0)
    };
    if rows.len() == 1 || rows[0].len() == 1 {
        return Ok(());
    }
    if rows[0].len() == 3 && rows.len() > 3 {
        let places = BTreeSet::from_iter(rows.iter().map(|row| [row[0], row[1]].map(f32::to_bits)));
        let [across, down] =
            [0, 1].map(|axis| BTreeSet::from_iter(places.iter().map(|place| place[axis])).len());
        let is_list =
            places.len() == rows.len() && across.max(down) < rows.len() && 2 * rows.len() >= across * down;
        ensure!(!is_list, "it looks like a list of x, y and value; save the taps as a grid, a row to a line");
    }
    // Where both are numbered, the corner may hold anything.
    let is_numbered = |cells: &[f32]| counts(cells) || counts(&cells[1..]);
    let advice = "leave only the taps, as pandas does with header=False and index=False";
    ensure!(!is_numbered(&rows[0]), "its first row numbers the columns; {advice}");
    ensure!(!is_numbered(&column(0)), "its first column numbers the rows; {advice}");
    Ok(())
}

/// Read as a fraction, 1,234 beside 987 would make a hole of the PSF's peak.
fn refuse_thousands(cells: &[String], taps: &[f32]) -> Result<()> {
    let could_be_thousands = |cell: &str| {
        let parts = cell.split_once([',', '.']);
        parts.is_some_and(|(whole, rest)| {
            whole.len() <= 3 && whole.starts_with(|digit| ('1'..='9').contains(&digit)) && rest.len() == 3
        })
    };
    let (marked, plain): (Vec<_>, Vec<_>) =
        cells.iter().zip(taps).partition(|(cell, _)| cell.contains([',', '.']));
    let Some((cell, _)) = marked.first().filter(|_| marked.iter().all(|(cell, _)| could_be_thousands(cell)))
    else {
        return Ok(());
    };
    ensure!(
        plain.iter().all(|(_, tap)| **tap == 0.0),
        "{cell:?} could be thousands or a fraction; save it with no thousands separators, or with another number of decimals"
    );
    Ok(())
}
