//! Writing results without losing anything.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use unsmear::io::{self, Document, Format};

use super::{Failure, Outcome, note};

/// Held while a temporary file exists.
static WRITING: Mutex<()> = Mutex::new(());

/// Makes Ctrl-C wait for a file that is being written, so that no part of one is left.
pub fn finish_writes_on_interrupt() {
    const INTERRUPTED: i32 = 130;
    let _ = ctrlc::set_handler(|| {
        let _idle = WRITING.lock();
        std::process::exit(INTERRUPTED);
    });
}

/// Refuses, before any work is done, outputs that could not be written or that would replace an
/// input or each other.
pub fn check_outputs<'a>(
    outputs: impl IntoIterator<Item = &'a Path>,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Outcome {
    let inputs =
        std::collections::HashSet::<PathBuf>::from_iter(inputs.into_iter().flat_map(Path::canonicalize));
    let mut taken = std::collections::HashSet::new();
    for output in outputs {
        Format::of(output).map_err(Failure::usage)?;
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

/// Writes a file, and returns notes on what its format changed.
pub fn write(document: &Document, path: &Path) -> unsmear::Result<Vec<String>> {
    let encoded = document.encode(Format::of(path)?);
    let (bytes, notes) =
        encoded.map_err(|error| unsmear::Error::Input(format!("cannot write {path:?}: {error}")))?;
    let _writing = WRITING.lock();
    io::write_atomically(path, &bytes).map(|()| notes)
}

/// Writes a file, and passes those notes on.
pub fn save(document: &Document, path: &Path) -> unsmear::Result<()> {
    write(document, path)?.iter().for_each(|text| note(path, text));
    Ok(())
}
