//! A microscope's PSF, worked out from its optics.

mod diffraction;

use std::str::FromStr;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::diffraction::{Lens, Radii};
use super::Psf;
use crate::error::ensure;
use crate::{Error, Extent, Result};

/// A PSF reaches at least this many slices, rows and columns from its origin, if the stack does. Haze
/// from further away is too smooth to be told from the background.
const REACH: [f64; 3] = [32.0, 36.0, 36.0];
/// Finer voxels reach this many depths of field, and radii of the Airy disk.
const REACH_IN_LOBES: [f64; 3] = [3.0, 4.0, 4.0];
/// What may be cut off on each axis. A confocal PSF then shrinks to a few lobes.
const NEGLIGIBLE: f32 = 5e-3;
/// The excitation's wavelength over the emission's, for common dyes.
const STOKES_RATIO: f64 = 0.93;
/// The indices of air, water and oil, each with the greatest aperture that is made for it.
const IMMERSIONS: [(f64, f64); 3] = [(1.0, 0.96), (1.333, 1.22), (1.518, f64::INFINITY)];

/// How a microscope forms its image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Microscope {
    /// The whole specimen is lit at once.
    Widefield,
    /// A focused spot is scanned, and seen through a pinhole.
    Confocal,
}

/// What is known of how a z-stack was taken, with lengths in nanometres. It parses from text such as
/// `widefield:1.4,520`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Optics {
    /// Its kind.
    pub microscope: Option<Microscope>,
    /// The objective's numerical aperture.
    pub aperture: Option<f64>,
    /// The wavelength that is recorded.
    pub emission: Option<f64>,
    /// The refractive index of the immersion; by default that of air, water or oil, as suits the aperture.
    pub immersion: Option<f64>,
    /// The refractive index of the specimen; by default the immersion's.
    pub specimen: Option<f64>,
    /// How far behind the coverslip the specimen lies; by default half the stack's depth.
    pub distance: Option<f64>,
    /// A confocal laser's wavelength; by default a little below the emission.
    pub excitation: Option<f64>,
    /// A confocal pinhole's diameter in Airy units; by default 1.
    pub pinhole: Option<f64>,
    /// A pixel's height and width.
    pub pixel: Option<[f64; 2]>,
    /// From one slice to the next.
    pub spacing: Option<f64>,
}

impl Optics {
    /// The forms that parse. Numbers can be left off the end, or left empty.
    pub const FORMS: &str =
        "widefield:NA,NANOMETRES,INDEX,SPECIMEN_INDEX or confocal:NA,NANOMETRES,INDEX,SPECIMEN_INDEX,PINHOLE";

    /// These, with whatever they leave out taken from `others`.
    #[must_use]
    pub fn or(self, others: Self) -> Self {
        Self {
            microscope: self.microscope.or(others.microscope),
            aperture: self.aperture.or(others.aperture),
            emission: self.emission.or(others.emission),
            immersion: self.immersion.or(others.immersion),
            specimen: self.specimen.or(others.specimen),
            distance: self.distance.or(others.distance),
            excitation: self.excitation.or(others.excitation),
            pinhole: self.pinhole.or(others.pinhole),
            pixel: self.pixel.or(others.pixel),
            spacing: self.spacing.or(others.spacing),
        }
    }

    /// A voxel's depth, height and width.
    pub fn voxel(&self) -> Option<[f64; 3]> {
        self.spacing.zip(self.pixel).map(|(spacing, [height, width])| [spacing, height, width])
    }

    /// Whether they say all that has no default.
    pub fn is_complete(&self) -> bool {
        self.microscope.is_some() && self.aperture.and(self.emission).and(self.voxel()).is_some()
    }

    /// The PSF for a stack of this extent, by Gibson and Lanni's model with the light's polarisation,
    /// and integrated over each voxel.
    ///
    /// # Errors
    ///
    /// Fails if something is not known, or no microscope could have these optics.
    pub fn to_psf(&self, stack: Extent) -> Result<Psf> {
        let missing = |what: &str| {
            Error::Input(format!(
                "{what} is not known; give the PSF as widefield:NA,NANOMETRES or confocal:NA,NANOMETRES"
            ))
        };
        let microscope = self.microscope.ok_or_else(|| missing("the kind of microscope"))?;
        let aperture = self.aperture.ok_or_else(|| missing("the objective's NA"))?;
        let emission = self.emission.ok_or_else(|| missing("the emission's wavelength"))?;
        let voxel = self
            .voxel()
            .ok_or_else(|| Error::Input("the voxel's size is not known; give it in nanometres".into()))?;
        let immersion = self.immersion_for(aperture);
        let lens = Lens {
            aperture,
            immersion,
            specimen: self.specimen.unwrap_or(immersion),
            distance: self.distance.unwrap_or(voxel[0] * f64::from(stack.depth) / 2.0),
        };
        let excitation =
            self.excitation.filter(|_| microscope == Microscope::Confocal).unwrap_or(STOKES_RATIO * emission);
        let pinhole = self.pinhole.unwrap_or(1.0);
        lens.validate()?;
        for wavelength in [emission, excitation] {
            ensure!(
                (200.0..=2000.0).contains(&wavelength),
                "a wavelength must be from 200 to 2000 nanometres, not {wavelength}"
            );
        }
        ensure!(
            (0.01..=20.0).contains(&pinhole),
            "the pinhole must be from 0.01 to 20 Airy units, not {pinhole:.3}"
        );
        for side in voxel {
            ensure!(
                (5.0..=1e5).contains(&side),
                "a voxel's sides must be from 5 to 100,000 nanometres, not {side}"
            );
        }

        let grid = Grid::new(&lens, emission, voxel, stack);
        let mut profiles = lens.profiles(emission, grid.radii, &grid.defocus());
        if microscope == Microscope::Confocal {
            let spots = lens.profiles(excitation, grid.radii, &grid.defocus());
            let radius = pinhole * lens.airy_radius(emission);
            profiles = spots
                .par_iter()
                .zip(&profiles)
                .map(|(spot, seen)| grid.radii.confocal(spot, seen, radius))
                .collect();
        }
        let taps: Vec<f32> =
            profiles.par_chunks(grid.samples[0]).flat_map_iter(|profiles| grid.slice(profiles)).collect();
        Psf::from_slices(grid.reach.map(|reach| 2 * reach + 1).into(), &taps)?.trimmed(NEGLIGIBLE)
    }

    fn immersion_for(&self, aperture: f64) -> f64 {
        let usual = IMMERSIONS.into_iter().find(|&(_, greatest)| aperture <= greatest);
        self.immersion.or(usual.map(|(index, _)| index)).unwrap_or(1.0)
    }
}

/// The points at which a PSF is worked out. Each triple is for the slices, the rows and the columns.
struct Grid {
    voxel: [f64; 3],
    reach: [u32; 3],
    /// How many points a voxel has.
    samples: [usize; 3],
    radii: Radii,
}

impl Grid {
    fn new(lens: &Lens, wavelength: f64, voxel: [f64; 3], stack: Extent) -> Self {
        /// Further than this many lobes away nothing is worked out, which bounds the time for coarse voxels.
        const MOST_LOBES: f64 = 40.0;
        let lobes =
            [lens.depth_of_field(wavelength), lens.airy_radius(wavelength), lens.airy_radius(wavelength)];
        let reach = [0, 1, 2].map(|axis| {
            let lobe = lobes[axis] / voxel[axis];
            let wanted = REACH[axis].clamp(REACH_IN_LOBES[axis] * lobe, MOST_LOBES * lobe);
            (wanted.ceil() as u32).min(stack.axes()[axis].saturating_sub(1)).min(Psf::MAX_SIDE / 2)
        });
        let samples = [0, 1, 2].map(|axis| ((6.0 * voxel[axis] / lobes[axis]).ceil() as usize).min(48) | 1);
        let [down, across] = [1, 2].map(|axis| f64::from(reach[axis] + 1) * voxel[axis]);
        let radii = Radii::up_to(down.hypot(across).min(1.5 * MOST_LOBES * lobes[1]), lobes[1] / 12.0);
        Self { voxel, reach, samples, radii }
    }

    /// The points along one axis, as distances from the origin.
    fn points(&self, axis: usize) -> Vec<f64> {
        let count = (2 * self.reach[axis] as usize + 1) * self.samples[axis];
        let step = self.voxel[axis] / self.samples[axis] as f64;
        (0..count).map(|index| (index as f64 - (count / 2) as f64) * step).collect()
    }

    fn defocus(&self) -> Vec<f64> {
        self.points(0)
    }

    /// One slice's taps, from the profiles of the planes within it.
    fn slice(&self, profiles: &[Vec<f64>]) -> Vec<f32> {
        let profile =
            Vec::from_iter((0..self.radii.count).map(|at| profiles.iter().map(|profile| profile[at]).sum()));
        let [down, across] = [1, 2].map(|axis| self.points(axis));
        let mut taps = Vec::new();
        for rows in down.chunks(self.samples[1]) {
            for columns in across.chunks(self.samples[2]) {
                let radii = rows.iter().flat_map(|y| columns.iter().map(move |x| (y * y + x * x).sqrt()));
                taps.push(radii.map(|radius| self.radii.at(&profile, radius)).sum::<f64>() as f32);
            }
        }
        taps
    }
}

/// All that decides the PSF, for a file's log.
impl std::fmt::Display for Optics {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let is_confocal = self.microscope == Some(Microscope::Confocal);
        f.write_str(if is_confocal { "confocal" } else { "widefield" })?;
        let numbers = [
            ("NA", self.aperture, ""),
            ("emission", self.emission, " nm"),
            ("excitation", self.excitation.filter(|_| is_confocal), " nm"),
            ("pinhole", is_confocal.then_some(self.pinhole.unwrap_or(1.0)), " AU"),
            ("immersion index", self.aperture.map(|aperture| self.immersion_for(aperture)), ""),
            ("specimen index", self.specimen, ""),
            ("distance", self.distance, " nm"),
            ("pixel", self.pixel.map(|[_, width]| width), " nm"),
            ("spacing", self.spacing, " nm"),
        ];
        for (name, number, unit) in numbers {
            number
                .iter()
                .try_for_each(|number| write!(f, ", {name} {}{unit}", (1e3 * number).round() / 1e3))?;
        }
        Ok(())
    }
}

impl FromStr for Optics {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refusal = || {
            Error::Input(format!(
                "{text:?} is no microscope; write {}, with a point for decimals",
                Self::FORMS
            ))
        };
        let (name, numbers) = text.split_once(':').unwrap_or((text, ""));
        let microscope = name.parse().map_err(|_| refusal())?;
        let numbers = numbers
            .split(',')
            .map(str::trim)
            .map(|number| (!number.is_empty()).then(|| number.parse()).transpose());
        let mut numbers: Vec<Option<f64>> = numbers.collect::<Result<_, _>>().map_err(|_| refusal())?;
        numbers.resize(numbers.len().max(5), None);
        let &[aperture, emission, immersion, specimen, pinhole] = &numbers[..] else { return Err(refusal()) };
        Ok(Self {
            microscope: Some(microscope),
            aperture,
            emission,
            immersion,
            specimen,
            pinhole,
            ..Self::default()
        })
    }
}

impl FromStr for Microscope {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "widefield" => Ok(Self::Widefield),
            "confocal" => Ok(Self::Confocal),
            _ => Err(Error::Input(format!("{text:?} is no microscope; write widefield or confocal"))),
        }
    }
}
