//! The pipeline's steps for a z-stack. It shares the analysis, the tiles and the recording with images.

use super::analysis::{Digest, count_unseen};
use super::recording::{Figures, Subject, Task};
use super::window::Window;
use super::{Pipeline, Problem, Report, Statistics};
use crate::error::{Result, ensure};
use crate::image::{Extent, Image, Region, Volume, all_finite};
use crate::program::Progress;
use crate::psf::Psf;

/// A volume, its blur, and which of its pixels count. The masks and the region hold for every slice.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct VolumeProblem<'a> {
    /// NaN and infinite samples are no data.
    pub volume: &'a Volume,
    /// What reaches further than the volume does is left out.
    pub psf: &'a Psf,
    /// As in a [`Problem`].
    pub mask: Option<&'a Image>,
    /// As in a [`Problem`].
    pub ignore: Option<&'a Image>,
    /// What to restore; by default the whole of each slice.
    pub region: Region,
}

/// A restored volume, and how it was made.
#[derive(Debug)]
#[non_exhaustive]
pub struct RestoredVolume {
    /// It has the input's units, and is neither rounded nor clipped.
    pub volume: Volume,
    /// The settings that were used, the automatic ones included.
    pub report: Report,
}

impl<'a> VolumeProblem<'a> {
    /// With every voxel to be restored.
    pub fn new(volume: &'a Volume, psf: &'a Psf) -> Self {
        Self { volume, psf, mask: None, ignore: None, region: volume.extent().slice().into() }
    }

    /// As much of the PSF as joins two of the volume's voxels.
    fn fitting_psf(self) -> Result<Psf> {
        let extent = self.volume.extent();
        ensure!(extent.depth > 1, "it has one slice, so it is no z-stack; give a 2-D PSF");
        ensure!(self.psf.channels() == 1, "a volume is of one channel, so give it one PSF");
        self.psf.within(extent.axes().map(|len| len - 1))
    }

    /// The window's part of each slice, with NaN for what is ignored. There is none if that is the volume itself.
    fn scene(self, window: Window) -> Result<Option<Volume>> {
        let whole = self.volume.extent();
        let extent = Extent { width: window.width, height: window.height, ..whole };
        if self.ignore.is_none() && window.inner == whole.slice().into() {
            return Ok(None);
        }
        let cut = |index| Ok(window.cut(&*self.volume.slice(index)?.ignoring(self.ignore)?)?.into_owned());
        self.volume.derived(extent, cut).map(Some)
    }

    /// The region of the window's result, with the volume's own values where they are masked or no data.
    fn protect(self, result: Volume, window: Window, has_holes: bool) -> Result<Volume> {
        let extent = Extent { width: self.region.width, height: self.region.height, ..result.extent() };
        if extent == result.extent() && self.mask.is_none() && !has_holes {
            return Ok(result);
        }
        result.derived(extent, |index| {
            let original = self.volume.slice(index)?;
            let problem = Problem::new(&original, self.psf).masked(self.mask).ignoring(self.ignore);
            let mut slice = window.keep(result.slice(index)?)?;
            problem.protect(&mut slice, self.region).map(|()| slice)
        })
    }
}

impl Pipeline {
    /// Finds the automatic settings of a volume. They also serve other time points of its channel.
    ///
    /// # Errors
    ///
    /// Fails if the method is a 2-D network, the PSF or a mask does not fit, or the device is lost.
    pub async fn analyse_volume(&mut self, problem: VolumeProblem<'_>) -> Result<Statistics> {
        let psf = problem.fitting_psf()?;
        let extent = problem.volume.extent();
        let scene =
            problem.scene(Window::round(extent.slice().into(), extent.slice(), 0, self.options.boundary))?;
        let digest = Digest::of_volume_part(scene.as_ref().unwrap_or(problem.volume), [0; 3], extent)?;
        self.analyst.of_digest(&digest, &psf).await
    }

    /// Restores a volume in 3-D, in tiles if it is over the memory budget. The default method leaves
    /// it to Richardson-Lucy. `progress` is as for [`Self::restore_region`].
    ///
    /// # Errors
    ///
    /// As for [`Self::analyse_volume`] and [`Self::restore_region`].
    pub async fn restore_volume(
        &mut self,
        problem: VolumeProblem<'_>,
        statistics: &Statistics,
        mut progress: impl Progress,
    ) -> Result<RestoredVolume> {
        let options = self.options.for_volumes()?;
        let group = &statistics.groups[0];
        ensure!(group.is_volume, "those are the settings of an image, not of a z-stack");
        let psf = problem.fitting_psf()?;
        let size = problem.volume.extent().slice();
        problem.region.ensure_inside(size)?;
        problem
            .volume
            .slice(0)
            .and_then(|slice| problem.mask.map_or(Ok(()), |mask| slice.ensure_fits_mask(mask)))?;
        let window =
            Window::round(problem.region, size, Statistics::volume_overlap(psf.side()), options.boundary);
        let scene = problem.scene(window)?;
        let scene = scene.as_ref().unwrap_or(problem.volume);

        let mut unseen = 0;
        let mut group = group.clone();
        for slice in scene.slices() {
            let slice = slice?;
            group.make_room_for(&slice);
            if group.has_padding || !all_finite(slice.samples()) {
                unseen += count_unseen(&slice, group.has_padding);
            }
        }
        let task = Task {
            subject: Subject::Volume { extent: scene.extent(), psf: psf.extent() },
            boundary: window.boundary,
            kind: group.kind,
            has_holes: unseen > 0,
        };
        let solver = self.prepare(task, None).await?;
        let settings = group.settings.with_options(&options, &psf).with_padding(group.has_padding);
        let (mut volumes, numbers) = solver.run(scene, &psf, &settings.into_vec(), &mut progress).await?;

        let figures = Figures::from_values(numbers);
        let clipped = (figures.clipped_share * scene.extent().voxels()? as f32).round() as usize;
        let report = Report { unseen, clipped, ..Report::new(&options, &psf, &group, figures, solver) };
        Ok(RestoredVolume { volume: problem.protect(volumes.remove(0), window, unseen > 0)?, report })
    }
}
