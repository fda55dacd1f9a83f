//! Pictures that say which pixels to restore, and which are no data.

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
    /// Where a page is to be restored, and which of its pixels are no data.
    pub fn for_page(&self, page: &Picture) -> Result<[Option<Image>; 2]> {
        let shares = |mask: &Option<Mask>| mask.as_ref().map(|mask| mask.shares(page)).transpose();
        Ok([shares(&self.mask)?, shares(&self.ignore)?])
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
