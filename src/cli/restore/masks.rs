//! Pictures that say which pixels to restore, and which are no data.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use unsmear::io::{Document, Picture};
use unsmear::{Error, Image, Result};

use super::record::logged_name;

#[derive(clap::Args)]
pub struct MaskFiles {
    /// A picture of the same size that says where to restore: fully where it is white, and not at
    /// all where it is black.
    #[arg(long, value_name = "FILE")]
    mask: Option<PathBuf>,
    /// A picture of the same size that is not black where a pixel is no data. Those stay as they are.
    #[arg(long, value_name = "FILE")]
    ignore: Option<PathBuf>,
}

pub struct Masks {
    mask: Option<Mask>,
    ignore: Option<Mask>,
}

struct Mask {
    path: PathBuf,
    picture: Picture,
}

impl MaskFiles {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.mask.iter().chain(&self.ignore).map(PathBuf::as_path)
    }

    pub fn load(&self) -> Result<Masks> {
        let load = |path: &PathBuf| -> Result<Mask> {
            Ok(Mask { path: path.clone(), picture: Document::read(path)?.pages.swap_remove(0) })
        };
        Ok(Masks {
            mask: self.mask.as_ref().map(load).transpose()?,
            ignore: self.ignore.as_ref().map(load).transpose()?,
        })
    }
}

impl Mask {
    fn shares(&self, page: &Picture) -> Result<Image> {
        let refuse = |error| Error::Input(format!("cannot use {:?} as a mask: {error}", self.path));
        self.picture.mask_for(page).map_err(refuse)
    }
}

impl Masks {
    /// The page's scene, with NaN for what is to be ignored.
    pub fn scene_of<'a>(&self, page: &'a Picture) -> Result<Cow<'a, Image>> {
        let mut scene = page.scene();
        if let Some(ignore) = &self.ignore {
            let pixels = scene.to_mut().samples_mut().chunks_mut(page.image.size().channels as usize);
            let shares = ignore.shares(page)?;
            pixels
                .zip(shares.samples())
                .filter(|(_, share)| **share > 0.0)
                .for_each(|(pixel, _)| pixel.fill(f32::NAN));
        }
        Ok(scene)
    }

    /// Brings back the page's own scene where it was ignored or masked. `result` starts at `corner`.
    pub fn apply(&self, result: &mut Image, page: &Picture, [left, top]: [u32; 2]) -> Result<()> {
        if self.mask.is_none() && self.ignore.is_none() {
            return Ok(());
        }
        let size = result.size();
        let part = |image: &Image| image.crop(left, top, size.width, size.height);
        let shares = self.mask.as_ref().map(|mask| part(&mask.shares(page)?)).transpose()?;
        let original = part(&page.scene())?;
        for (index, (sample, &original)) in
            result.samples_mut().iter_mut().zip(original.samples()).enumerate()
        {
            let share =
                shares.as_ref().map_or(1.0, |shares| shares.samples()[index / size.channels as usize]);
            *sample = if sample.is_finite() { share * *sample + (1.0 - share) * original } else { original };
        }
        Ok(())
    }
}

/// For a file's log.
impl std::fmt::Display for Masks {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (name, mask) in [("mask", &self.mask), ("ignored", &self.ignore)] {
            mask.iter().try_for_each(|mask| write!(f, "; {name}: {}", logged_name(&mask.path)))?;
        }
        Ok(())
    }
}
