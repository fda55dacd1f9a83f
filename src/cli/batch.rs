//! Which files a command reads, and where each result goes.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use unsmear::io::Format;

use super::{Failure, Outcome, note};

/// The images directly in a folder, in the order of their names. A note names its other files.
pub fn images_in(folder: &Path) -> Outcome<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder)
        .map_err(|error| Failure::Work(format!("cannot list {folder:?}: {error}")))?;
    let visible = entries.flatten().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let mut files = Vec::from_iter(visible.map(|entry| entry.path()).filter(|path| !path.is_dir()));
    files.sort();
    // Many other kinds of file begin as a TIFF does, so only one with no extension goes by its contents.
    let is_image = |path: &PathBuf| {
        Format::of(path).is_ok()
            || Format::is_raw(path)
            || path.extension().is_none() && format_within(path).is_some()
    };
    let (images, others): (Vec<_>, Vec<_>) = files.into_iter().partition(is_image);
    if !others.is_empty() {
        let names = Vec::from_iter(others.iter().filter_map(|path| path.file_name()));
        note(folder, format_args!("left out, since their names tell no format that can be read: {names:?}"));
    }
    if images.is_empty() {
        return Err(Failure::Work(format!("{folder:?} holds no images in a format that can be read")));
    }
    Ok(images)
}

fn format_within(path: &Path) -> Option<Format> {
    let mut start = Vec::new();
    // A pipe can be read only once.
    File::open(Some(path).filter(|path| path.is_file())?).ok()?.take(16).read_to_end(&mut start).ok()?;
    Format::of_contents(&start).ok()
}

pub struct Job {
    pub input: PathBuf,
    pub output: PathBuf,
}

/// Pairs each input, or each image in an input folder, with its output. A file that is there to
/// be read for another purpose, as the PSF is, does not count as one of a folder's images.
pub fn jobs(inputs: &[PathBuf], out: &Path, other: &Path) -> Outcome<Vec<Job>> {
    let names_folder = out.is_dir() || out.to_string_lossy().ends_with(std::path::is_separator);
    if let ([input], false) = (inputs, names_folder || inputs[0].is_dir()) {
        return Ok(vec![Job { input: input.clone(), output: out.to_owned() }]);
    }
    if !names_folder && Format::of(out).is_ok() {
        return Err(Failure::Usage(format!(
            "several inputs need a folder to go into, but {out:?} names a file"
        )));
    }
    let (mut files, other) = (Vec::new(), other.canonicalize().ok());
    for input in inputs {
        match input.is_dir() {
            true => files.extend(
                images_in(input)?
                    .into_iter()
                    .filter(|path| other.is_none() || path.canonicalize().ok() != other),
            ),
            false => files.push(input.clone()),
        }
    }
    std::fs::create_dir_all(out)
        .map_err(|error| Failure::Work(format!("cannot make the folder {out:?}: {error}")))?;
    let job = |input: PathBuf| {
        let format =
            if Format::is_raw(&input) { Format::Dng } else { format_within(&input).unwrap_or(Format::Tiff) };
        Job { output: out.join(format.name_after(&input, "")), input }
    };
    Ok(files.into_iter().map(job).collect())
}
