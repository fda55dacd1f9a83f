//! Writing results without losing anything.

use std::path::{Path, PathBuf};

use unsmear::io::{self, Document, Format};

use super::{Failure, Outcome, note};

/// Makes Ctrl-C wait for a file that is being written, so that no part of one is left.
pub fn finish_writes_on_interrupt() {
    const INTERRUPTED: i32 = 130;
    let _ = ctrlc::set_handler(|| {
        let _idle = io::hold_writes();
        std::process::exit(INTERRUPTED);
    });
}

/// Refuses, before any work is done, outputs that could not be written or that would replace an
/// input or each other.
pub fn check_places<'a>(
    outputs: impl IntoIterator<Item = &'a Path>,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Outcome {
    let inputs =
        std::collections::HashSet::<PathBuf>::from_iter(inputs.into_iter().flat_map(Path::canonicalize));
    let mut taken = std::collections::HashSet::new();
    for output in outputs {
        let folder = Path::new(".").join(output).with_file_name(".").canonicalize();
        let folder = folder.map_err(|error| {
            Failure::Work(format!("cannot write {output:?}: its folder cannot be opened: {error}"))
        })?;
        let place =
            output.canonicalize().unwrap_or_else(|_| folder.join(output.file_name().unwrap_or_default()));
        if inputs.contains(&place) {
            return Err(Failure::Usage(format!(
                "writing {output:?} would replace an input; choose another name or folder"
            )));
        }
        if !taken.insert(place) {
            return Err(Failure::Usage(format!(
                "two results would both be written to {output:?}; give them different names"
            )));
        }
    }
    Ok(())
}

/// The same for images, which also need the extension of a format.
pub fn check_outputs<'a>(
    outputs: impl IntoIterator<Item = &'a Path>,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Outcome {
    let outputs = Vec::from_iter(outputs);
    outputs.iter().try_for_each(|output| Format::of(output).map(drop)).map_err(Failure::usage)?;
    check_places(outputs, inputs)
}

/// Writes a file, and passes on the notes on what its format changed.
pub fn save(document: &Document, path: &Path) -> unsmear::Result<Vec<String>> {
    document.write(path).inspect(|notes| notes.iter().for_each(|text| note(path, text)))
}
