//! Remembering that an adapter and its driver passed their trial. Each is an empty file in the user's
//! cache folder, which may be missing or read-only: the trial is then run again.

use std::path::PathBuf;

use crate::gpu::Gpu;

pub struct Verdict(Option<PathBuf>);

impl Verdict {
    pub fn of(gpu: &Gpu) -> Self {
        let subject =
            (env!("CARGO_PKG_VERSION"), gpu.device().adapter_info(), gpu.target(crate::Precision::Auto));
        let name = format!("passed-{:08x}", crc32fast::hash(format!("{subject:?}").as_bytes()));
        Self(cache().map(|cache| cache.join("unsmear").join(name)))
    }

    pub fn has_passed(&self) -> bool {
        self.0.as_ref().is_some_and(|path| path.is_file())
    }

    pub fn pass(&self) {
        let Some((path, folder)) = self.0.as_ref().and_then(|path| Some((path, path.parent()?))) else {
            return;
        };
        if let Err(error) = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(path, [])) {
            log::debug!("cannot write {path:?}: {error}");
        }
    }
}

#[cfg(not(target_arch = "wasm32"))]
fn cache() -> Option<PathBuf> {
    use etcetera::BaseStrategy;
    Some(etcetera::choose_base_strategy().ok()?.cache_dir())
}

#[cfg(target_arch = "wasm32")]
fn cache() -> Option<PathBuf> {
    None
}
