//! Pictures to restore, and ways to judge the result.

use std::sync::LazyLock;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand_distr::{Distribution, StandardNormal};
use unsmear::io::Picture;
use unsmear::{Boundary, Context, Encoding, Image, Method, Options, Psf, PsfShape, Size, blocking};

pub static CPU: LazyLock<Context> = LazyLock::new(Context::cpu);

pub const SIDE: u32 = 96;

pub fn shape(spec: &str) -> Psf {
    spec.parse::<PsfShape>().unwrap().to_psf().unwrap()
}

pub fn shake() -> Psf {
    Psf::from_image(&Picture::decode(include_bytes!("../../assets/kernels/levin5.npy")).unwrap().image)
        .unwrap()
}

pub fn options(method: Method) -> Options {
    let mut options = Options::default();
    options.method = method;
    options
}

pub fn drawn(width: u32, height: u32, channels: u32, mut value: impl FnMut(u32, u32, u32) -> f32) -> Image {
    let samples = (0..width * height * channels)
        .map(|i| value(i / channels % width, i / channels / width, i % channels));
    Image::new(Size { width, height, channels }, samples.collect()).unwrap()
}

pub fn mapped(image: &Image, change: impl FnMut(f32) -> f32) -> Image {
    Image::new(image.size(), image.samples().iter().copied().map(change).collect())
        .unwrap()
        .with_encoding(image.encoding)
}

/// Part of a photo, as floats in [0, 1].
pub fn photo(width: u32, height: u32) -> Image {
    let whole = Picture::decode(include_bytes!("../../assets/samples/coffee.png")).unwrap().image;
    mapped(&whole.crop(300 - width / 2, 250 - height / 2, width, height).unwrap(), |v| v / 255.0)
        .with_encoding(Encoding::default())
}

/// With variance `shot * value + read²`.
pub fn noisy(image: &Image, shot: f32, read: f32) -> Image {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    mapped(image, |v| {
        let normal: f32 = StandardNormal.sample(&mut random);
        v + (shot * v.max(0.0) + read * read).sqrt() * normal
    })
}

/// The truth and the observation of a frame that is 16 px inside the scene on every side.
pub fn framed(scene: &Image, psf: &Psf, noise: f32) -> (Image, Image) {
    let frame =
        |image: &Image| image.crop(16, 16, scene.size().width - 32, scene.size().height - 32).unwrap();
    (frame(scene), noisy(&frame(&blocking::blur(&CPU, scene, psf, Boundary::Open).unwrap()), 0.0, noise))
}

pub fn shaken_photo() -> (Image, Image) {
    framed(&photo(SIDE + 32, SIDE + 32), &shake(), 0.004)
}

pub fn restored(image: &Image, psf: &Psf, options: &Options) -> Image {
    blocking::restore(&CPU, image, psf, options)
        .unwrap_or_else(|error| panic!("{}: {error}", options.method))
        .image
}

pub fn psnr(a: &Image, b: &Image) -> f64 {
    assert_eq!(a.size(), b.size());
    unsmear::statistics::psnr(a.samples().iter().zip(b.samples()).map(|(a, b)| a - b))
}

#[track_caller]
pub fn assert_fails<T>(result: unsmear::Result<T>, cause: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(cause), "{message:?} does not say {cause:?}");
}
