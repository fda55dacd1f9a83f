//! Which of a file's planes make up each volume.

use std::collections::{BTreeMap, HashMap};

use crate::error::ensure;
use crate::io::Picture;
use crate::io::picture::Layer;
use crate::{Error, Result, Size};

/// One volume of a [`Stack`](super::Stack).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Series {
    /// Each colour of an RGB page counts as one.
    pub channel: u32,
    /// The time point.
    pub time: u32,
    /// Its slices, among the file's planes. Those are numbered page by page, and channel by channel in each.
    pub(super) planes: Vec<u32>,
}

/// The volumes, by channel and then by time. Pages of which the file says nothing are slices.
pub fn of(pages: &[Picture], size: Size) -> Result<Vec<Series>> {
    if let [page] = pages {
        let is_cube = page.image.encoding.independent || size.channels > 4;
        ensure!(is_cube, "it is one picture, not a z-stack; give a 2-D PSF");
        return Ok(vec![Series { channel: 0, time: 0, planes: (0..size.channels).collect() }]);
    }
    let mut volumes: BTreeMap<[u32; 2], Vec<u32>> = BTreeMap::new();
    let mut times: HashMap<[u32; 2], u32> = HashMap::new();
    for (index, page) in (0..).zip(pages) {
        if page.layer == Layer::Other {
            let cause = "its pages are not stated to be slices; if they are, name its axes as ZYX";
            return Err(Error::UnnamedAxes(cause.into()));
        }
        let slice = if let Layer::Slice(slice) = page.layer { slice } else { index };
        let channel = page.series().unwrap_or(0);
        let time = times.entry([channel, slice]).or_default();
        for colour in 0..size.channels {
            volumes
                .entry([channel * size.channels + colour, *time])
                .or_default()
                .push(index * size.channels + colour);
        }
        *time += 1;
    }
    Ok(volumes.into_iter().map(|([channel, time], planes)| Series { channel, time, planes }).collect())
}
