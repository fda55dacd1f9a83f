//! A simulated camera: blur in linear light, a sensor's noise, smoothing, sRGB's curve and JPEG.

use rand::Rng;
use unsmear::io::Picture;
use unsmear::srgb::{to_light, to_stored};
use unsmear::{Boundary, Context, Error, Image, Psf, PsfShape, Result, blocking};

use super::suites::mapped;
use crate::cli::sensor::Sensor;

pub struct Camera {
    /// At white.
    pub photons: f32,
    pub quality: u8,
}

impl Camera {
    /// The JPEG of an sRGB scene, decoded. Both run from 0 to 1.
    pub fn shoot(&self, context: &Context, scene: &Image, psf: &Psf, random: &mut impl Rng) -> Result<Image> {
        let light = blocking::blur(context, &mapped(scene.clone(), to_light), psf, Boundary::Open)?;
        let mut exposed = light.clone();
        Sensor { gain: Some(self.photons), noise: Some(2.0 / self.photons), white: None }
            .expose(&mut exposed, random);
        exposed.samples_mut().iter_mut().zip(light.samples()).for_each(|(sample, light)| *sample -= light);
        let smoothing = "gaussian:0.6".parse::<PsfShape>()?.to_psf()?;
        let grain = blocking::blur(context, &exposed, &smoothing, Boundary::Open)?;
        let pairs = light.samples().iter().zip(grain.samples());
        let levels =
            Vec::from_iter(pairs.map(|(light, grain)| (255.0 * to_stored(light + grain)).round() as u8));

        let mut file = Vec::new();
        let [width, height] = [scene.size().width, scene.size().height].map(|len| len as u16);
        let mut encoder = jpeg_encoder::Encoder::new(&mut file, self.quality);
        encoder.set_sampling_factor(jpeg_encoder::SamplingFactor::R_4_2_0);
        encoder
            .encode(&levels, width, height, jpeg_encoder::ColorType::Rgb)
            .map_err(|error| Error::Input(error.to_string()))?;
        let mut photo = mapped(Picture::decode(&file)?.image, |level| level / 255.0);
        photo.encoding.full_scale = Some(1.0);
        photo.encoding.rounded = false;
        Ok(photo)
    }
}
