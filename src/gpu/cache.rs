//! What is remembered of an adapter and its driver from one run to the next. The folder may be missing,
//! read-only or damaged: whatever cannot be read is then found out again.

use std::path::{Path, PathBuf};

/// The default one remembers nothing.
#[derive(Clone, Default)]
pub struct Cache(Option<PathBuf>);

impl Cache {
    /// Each `subject` has a folder of its own within `folder`.
    pub fn new(folder: &Path, subject: impl std::fmt::Debug) -> Self {
        let subject = format!("{} {subject:?}", env!("CARGO_PKG_VERSION"));
        Self(Some(folder.join(format!("{:08x}", crc32fast::hash(subject.as_bytes())))))
    }

    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        let file = std::fs::read(self.0.as_ref()?.join(name)).ok()?;
        let (checksum, contents) = file.split_first_chunk()?;
        (*checksum == crc32fast::hash(contents).to_le_bytes()).then(|| contents.to_vec())
    }

    /// The checksum also exposes a file that is half written, or that two programs wrote at once.
    pub fn write(&self, name: &str, contents: &[u8]) {
        let Some(folder) = &self.0 else { return };
        let file = [&crc32fast::hash(contents).to_le_bytes(), contents].concat();
        let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(folder.join(name), file));
        if let Err(error) = written {
            log::debug!("cannot write {name} in {folder:?}: {error}");
        }
    }
}
