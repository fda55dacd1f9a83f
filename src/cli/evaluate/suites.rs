//! The benchmark protocols: how each turns a sharp photo into cases to restore.

use rand::Rng;
use serde::Serialize;
use unsmear::io::Picture;
use unsmear::{Boundary, Context, Error, Image, Psf, PsfShape, Result, Size, blocking};

use super::camera::Camera;
use crate::cli::sensor::Sensor;

macro_rules! kernels {
    ($($name:literal),*) => {
        [$(($name, include_bytes!(concat!("../../../assets/kernels/", $name, ".npy")).as_slice())),*]
    };
}

const PAPER_KERNELS: [(&str, &[u8]); 5] = kernels!("gauss_a", "gauss_b", "mot_a", "mot_b", "square");
const SHAKES: [(&str, &[u8]); 8] =
    kernels!("levin1", "levin2", "levin3", "levin4", "levin5", "levin6", "levin7", "levin8");

#[derive(Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Suite {
    /// iRestNet's tables: five PSFs on the periodic 256x256 centre, 2^18 photons.
    Paper,
    /// NBDN's recipe: clipped highlights, real shakes and open borders.
    Night,
    /// Low light: 10, 60 and 1000 photons at white, real shakes and open borders.
    Photons,
    /// DPIR's protocol: the whole periodic image, all eight shakes, Gaussian noise.
    Dpir,
    /// A camera's JPEGs: blur in linear light, smoothed noise, and nothing told but the PSF.
    Camera,
    /// Simulated stars, beads, galaxies and filaments, from faint to a million times the sky. It needs no photos.
    Science,
}

/// One image to restore.
pub struct Case {
    pub name: String,
    pub truth: Image,
    pub observed: Image,
    pub psf: Psf,
    pub sensor: Sensor,
    pub boundary: Boundary,
    /// Pixels at each edge that are left out of the score.
    pub border: u32,
}

impl Suite {
    /// The cases for the `index`th photo of a folder, whose values are in [0, 1].
    pub fn cases(
        self,
        context: &Context,
        photo: &Image,
        index: usize,
        random: &mut impl Rng,
    ) -> Result<Vec<Case>> {
        let kernel = |(_, bytes): (&str, &[u8])| Psf::from_image(&Picture::decode(bytes)?.image);
        let mut cases = Vec::new();
        // The scene is blurred with periodic borders, and a frame is cut from it for open ones.
        let mut add =
            |name: String, scene: &Image, psf: Psf, sensor: Sensor, frame: Option<u32>| -> Result<()> {
                let cut = |image: &Image| frame.map_or(Ok(image.clone()), |side| centre(image, side));
                let mut observed = cut(&blocking::blur(context, scene, &psf, Boundary::Periodic)?)?;
                sensor.expose(&mut observed, random);
                let observed = match self {
                    Self::Paper | Self::Night => mapped(observed, |v| v.clamp(0.0, 1.0)),
                    _ => observed,
                };
                let boundary = frame.map_or(Boundary::Periodic, |_| Boundary::Open);
                let (truth, border) =
                    (mapped(cut(scene)?, |v| v.min(1.0)), if self == Self::Paper { 6 } else { 0 });
                cases.push(Case { name, truth, observed, psf, sensor, boundary, border });
                Ok(())
            };
        let photons = |peak: f32| Sensor { gain: Some(peak), ..Sensor::default() };
        match self {
            Self::Paper => {
                for entry in PAPER_KERNELS {
                    add(entry.0.into(), &centre(photo, 256)?, kernel(entry)?, photons(262_144.0), None)?;
                }
            }
            Self::Night => {
                let sensor =
                    Sensor { gain: None, noise: Some(0.0025 * (index % 4 + 1) as f32), white: Some(1.0) };
                let bright = mapped(centre(photo, 332)?, |v| 1.2 * v);
                let lamps = mapped(bright.clone(), |v| v * (1.0 + 5.7 * ((v - 1.05) / 0.15).clamp(0.0, 1.0)));
                for (name, scene) in [("x1.2", bright), ("lamps", lamps)] {
                    add(name.into(), &scene, kernel(SHAKES[index % 8])?, sensor, Some(300))?;
                }
            }
            Self::Photons => {
                for peak in [10.0, 60.0, 1000.0] {
                    add(
                        format!("peak{peak}"),
                        &centre(photo, 288)?,
                        kernel(SHAKES[index % 8])?,
                        photons(peak),
                        Some(256),
                    )?;
                }
            }
            Self::Camera => return camera_cases(context, photo, kernel(SHAKES[index % 8])?, random),
            Self::Science => unreachable!("it takes no photos"),
            Self::Dpir => {
                centre(photo, 32)?;
                let scene = photo.crop(0, 0, photo.size().width / 8 * 8, photo.size().height / 8 * 8)?;
                for (level, entry) in
                    [2.55, 7.65].into_iter().flat_map(|level| SHAKES.map(|entry| (level, entry)))
                {
                    let sensor = Sensor { noise: Some(level / 255.0), ..Sensor::default() };
                    add(format!("noise{level}"), &scene, kernel(entry)?, sensor, None)?;
                }
            }
        }
        Ok(cases)
    }
}

fn camera_cases(context: &Context, photo: &Image, shake: Psf, random: &mut impl Rng) -> Result<Vec<Case>> {
    let shape = |spec: &str| spec.parse::<PsfShape>()?.to_psf();
    let scene = centre(photo, 288)?;
    let shots = [
        ("soft", shape("gaussian:1.2")?, Camera { photons: 2000.0, quality: 92 }),
        ("defocus", shape("disk:4")?, Camera { photons: 2000.0, quality: 92 }),
        ("shake", shake.clone(), Camera { photons: 2000.0, quality: 92 }),
        ("high-iso", shake, Camera { photons: 120.0, quality: 85 }),
    ];
    let case = |(name, psf, camera): (&str, Psf, Camera)| {
        Ok(Case {
            name: name.into(),
            truth: centre(&scene, 256)?,
            observed: centre(&camera.shoot(context, &scene, &psf, random)?, 256)?,
            psf,
            sensor: Sensor { white: Some(1.0), ..Sensor::default() },
            boundary: Boundary::Open,
            border: 0,
        })
    };
    shots.into_iter().map(case).collect()
}

fn centre(image: &Image, side: u32) -> Result<Image> {
    let Size { width, height, .. } = image.size();
    if width.min(height) < side {
        return Err(Error::Input(format!(
            "it is {width}x{height}, but this suite needs at least {side}x{side}"
        )));
    }
    image.crop((width - side) / 2, (height - side) / 2, side, side)
}

pub fn mapped(mut image: Image, change: impl Fn(f32) -> f32) -> Image {
    image.samples_mut().iter_mut().for_each(|sample| *sample = change(*sample));
    image
}
