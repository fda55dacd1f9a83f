//! Which files a command reads, and where each result goes.

use std::path::{Path, PathBuf};

use unsmear::io::Format;

use super::{Failure, Outcome};

/// The images directly in a folder, in the order of their names.
pub fn images_in(folder: &Path) -> Outcome<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder)
        .map_err(|error| Failure::Work(format!("cannot list {folder:?}: {error}")))?;
    let visible = entries.flatten().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let mut paths = Vec::from_iter(
        visible.map(|entry| entry.path()).filter(|path| Format::of(path).is_ok() && !path.is_dir()),
    );
    if paths.is_empty() {
        return Err(Failure::Work(format!("{folder:?} holds no images in a format that can be read")));
    }
    paths.sort();
    Ok(paths)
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
        let same = out.join(input.file_name().unwrap_or("image".as_ref()));
        Job { input, output: if Format::of(&same).is_ok() { same } else { same.with_added_extension("tif") } }
    };
    Ok(files.into_iter().map(job).collect())
}
