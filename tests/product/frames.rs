//! Textures and buffers on a host's device, which has no optional feature.

use std::ops::ControlFlow;
use std::sync::LazyLock;

use pollster::block_on;
use unsmear::wgpu::util::DeviceExt;
use unsmear::wgpu::{self, BufferUsages, TextureFormat, TextureUsages};
use unsmear::{
    Alpha, Context, Fidelity, FrameRestorer, Image, Method, Options, Pipeline, Problem, Route, Size,
};

use crate::driver::adapter;
use crate::fields;
use crate::pipeline::{agreement, holed_photo};
use crate::scenes::*;

static HOST: LazyLock<Context> = LazyLock::new(|| crate::wgsl::hosts_context().unwrap());

/// Rows of four channels, or of one, with each pixel's opacity from its position.
fn texture(image: &Image, format: TextureFormat, opacity: impl Fn(u32) -> f32) -> wgpu::Texture {
    let Size { width, height, channels } = image.size();
    let pixels =
        (0..).zip(image.samples().chunks(channels as usize)).flat_map(|(index, pixel)| match *pixel {
            [r, g, b] if format.remove_srgb_suffix() == TextureFormat::Bgra8Unorm => {
                vec![b, g, r, opacity(index)]
            }
            [r, g, b] => vec![r, g, b, opacity(index)],
            _ => pixel.to_vec(),
        });
    let bytes = pixels.flat_map(|v| match sample_bytes(format) {
        1 => vec![(255.0 * v).round() as u8],
        2 => half::f16::from_f32(v).to_le_bytes().to_vec(),
        _ => v.to_le_bytes().to_vec(),
    });
    let descriptor = wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: TextureUsages::TEXTURE_BINDING | TextureUsages::RENDER_ATTACHMENT | TextureUsages::COPY_SRC,
        view_formats: &[],
    };
    HOST.device().create_texture_with_data(
        HOST.queue(),
        &descriptor,
        Default::default(),
        &Vec::from_iter(bytes),
    )
}

fn sample_bytes(format: TextureFormat) -> usize {
    format.block_copy_size(None).unwrap() as usize / usize::from(format.components())
}

fn buffer(image: &Image) -> wgpu::Buffer {
    let (contents, usage) =
        (bytemuck::cast_slice(image.samples()), BufferUsages::STORAGE | BufferUsages::COPY_SRC);
    HOST.device().create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
}

fn read(size: u64, copy: impl FnOnce(&mut wgpu::CommandEncoder, &wgpu::Buffer)) -> Vec<u8> {
    let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
    let staging = HOST.device().create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size,
        usage,
        mapped_at_creation: false,
    });
    let mut encoder = HOST.device().create_command_encoder(&Default::default());
    copy(&mut encoder, &staging);
    HOST.queue().submit([encoder.finish()]);
    let (reply, mapped) = std::sync::mpsc::channel();
    staging.map_async(wgpu::MapMode::Read, .., move |result| reply.send(result).unwrap());
    HOST.device().poll(wgpu::PollType::wait_indefinitely()).unwrap();
    mapped.recv().unwrap().unwrap();
    staging.get_mapped_range(..).unwrap().to_vec()
}

fn read_buffer(buffer: &wgpu::Buffer, size: Size) -> Image {
    let bytes = read(buffer.size(), |encoder, to| encoder.copy_buffer_to_buffer(buffer, 0, to, 0, None));
    Image::new(size, bytemuck::pod_collect_to_vec(&bytes)).unwrap()
}

/// The first `channels` of RGBA.
fn read_texture(texture: &wgpu::Texture, channels: u32) -> Image {
    let (format, pitch) = (texture.format(), 4096);
    let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(pitch), ..Default::default() };
    let bytes = read((pitch * texture.height()).into(), |encoder, buffer| {
        encoder.copy_texture_to_buffer(
            texture.as_image_copy(),
            wgpu::TexelCopyBufferInfo { buffer, layout },
            texture.size(),
        )
    });
    drawn(texture.width(), texture.height(), channels, |x, y, c| {
        let c = if format.remove_srgb_suffix() == TextureFormat::Bgra8Unorm {
            [2, 1, 0, 3][c as usize]
        } else {
            c
        };
        let start =
            (y * pitch) as usize + (x * u32::from(format.components()) + c) as usize * sample_bytes(format);
        match bytes[start..][..sample_bytes(format)] {
            [byte] => f32::from(byte) / 255.0,
            [low, high] => half::f16::from_le_bytes([low, high]).to_f32(),
            ref four => bytemuck::pod_read_unaligned(four),
        }
    })
}

fn prepared(size: Size, alpha: Alpha, options: &Options) -> FrameRestorer {
    let mut restorer = block_on(FrameRestorer::new(&HOST, size, 15, alpha, options)).unwrap();
    restorer.set(&shake(), options).unwrap();
    restorer
}

fn draw(restorer: &mut FrameRestorer, route: &Route) {
    let mut encoder = HOST.device().create_command_encoder(&Default::default());
    restorer.encode(&mut encoder, route).unwrap();
    HOST.queue().submit([encoder.finish()]);
}

#[test]
fn every_format_gives_the_picture_that_an_image_does() {
    use TextureFormat::*;
    let Some(_) = adapter() else { return };
    let colour = mapped(&shaken_photo().1, |v| (255.0 * v.clamp(0.0, 0.9)).round() / 255.0);
    let grey = drawn(SIDE, SIDE, 1, |x, y, _| colour.samples()[3 * (y * SIDE + x) as usize]);
    let colours = [Rgba8Unorm, Rgba8UnormSrgb, Bgra8Unorm, Bgra8UnormSrgb, Rgba16Float, Rgba32Float];
    for (image, method, formats) in
        [(colour, Method::Unified, &colours[..]), (grey, Method::Wiener, &[R8Unorm, R16Float, R32Float])]
    {
        let mut options = options(method);
        (options.fidelity, options.white) = (Fidelity::Exact, unsmear::White::None);
        let expected = mapped(&restored(&image, &shake(), &options), |v| v.clamp(0.0, 1.0));
        let mut restorer = prepared(image.size(), Alpha::Ignored, &options);
        for (&from, &to) in formats.iter().zip(formats.iter().cycle().skip(1)) {
            let [source, destination] = [from, to].map(|format| texture(&image, format, |_| 1.0));
            let route = block_on(restorer.route(&source, &destination)).unwrap();
            draw(&mut restorer, &route);
            let result = mapped(&read_texture(&destination, image.size().channels), |v| v.clamp(0.0, 1.0));
            // Rounding to eight bits alone gives 59 dB.
            assert!(
                psnr(&result, &expected) > 55.0,
                "{from:?} to {to:?}: {:.0} dB",
                psnr(&result, &expected)
            );
        }
    }
}

#[test]
fn tiles_and_new_settings_need_no_new_plan() {
    let Some(_) = adapter() else { return };
    let (_, image) = framed(&photo(552, 112), &shake(), 0.004);
    let mut options = options(Method::RichardsonLucy);
    options.iterations = Some(12);
    let whole = prepared(image.size(), Alpha::Ignored, &options).cost();
    options.memory = Some(whole.peak_memory * 49 / 50);
    let (mut restorer, [source, destination]) =
        (prepared(image.size(), Alpha::Ignored, &options), [&image; 2].map(buffer));
    assert!(restorer.cost().dispatches > whole.dispatches);
    let (route, mut on_host) = (block_on(restorer.route(&source, &destination)).unwrap(), options.clone());
    for (psf, iterations) in [(shake(), 12), (shape("disk:2"), 5)] {
        (options.iterations, on_host.iterations, on_host.memory) = (Some(iterations), Some(iterations), None);
        restorer.set(&psf, &options).unwrap();
        draw(&mut restorer, &route);
        let agreement = psnr(&read_buffer(&destination, image.size()), &restored(&image, &psf, &on_host));
        assert!(agreement > 50.0, "{agreement:.0} dB");
    }
    assert_fails(restorer.set(&shape("box:17"), &options), "17 pixels across");
    options.iterations = Some(13);
    assert_fails(restorer.set(&shake(), &options), "more iterations");
}

#[test]
fn what_is_transparent_leaves_no_fringe() {
    let Some(_) = adapter() else { return };
    let opacity =
        |i: u32| ((30.0 - ((i % SIDE) as f32 - 48.0).hypot((i / SIDE) as f32 - 48.0)) / 8.0).clamp(0.0, 1.0);
    for alpha in [Alpha::Straight, Alpha::Premultiplied] {
        let image = drawn(SIDE, SIDE, 3, |x, y, c| match opacity(y * SIDE + x) {
            0.0 => f32::from(c == 1),
            share => {
                [0.8, 0.2, 0.3 + x as f32 / 400.0][c as usize]
                    * if alpha == Alpha::Straight { 1.0 } else { share }
            }
        });
        let [source, destination] = [(); 2].map(|()| texture(&image, TextureFormat::Rgba32Float, opacity));
        let mut options = options(Method::Wiener);
        options.lambda = Some(0.01);
        let mut restorer = prepared(image.size(), alpha, &options);
        let route = block_on(restorer.route(&source, &destination)).unwrap();
        draw(&mut restorer, &route);
        let (before, after) = (read_texture(&source, 4), read_texture(&destination, 4));
        let worst =
            before.samples().iter().zip(after.samples()).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
        assert!(worst < 0.02 && before != after, "{alpha:?}: a change of {worst}");
    }
}

#[test]
fn holes_and_a_mask_give_the_picture_that_an_image_does() {
    let Some(_) = adapter() else { return };
    let image = holed_photo().crop(0, 0, SIDE, SIDE).unwrap();
    let mask = drawn(SIDE, SIDE, 1, |x, _, _| [1.0, 0.25, 0.0][x as usize / 32]);
    let options = options(Method::Unified);
    let psf = shake();
    let problem = Problem::new(&image, &psf).masked(Some(&mask));
    let mut pipeline = Pipeline::new(&CPU, &options).unwrap();
    let expected = block_on(pipeline.restore(problem, |_| ControlFlow::Continue(()))).unwrap().image;

    let mut restorer = prepared(image.size(), Alpha::Ignored, &options);
    let [source, destination] = [(); 2].map(|()| texture(&image, TextureFormat::Rgba32Float, |_| 1.0));
    let mask = texture(&mask, TextureFormat::R32Float, |_| 1.0);
    let route = block_on(restorer.masked_route(&source, &destination, &mask)).unwrap();
    draw(&mut restorer, &route);
    let agreement = agreement(&read_texture(&destination, 3), &expected);
    assert!(agreement > 50.0, "{agreement:.0} dB");
}

#[test]
fn with_an_images_statistics_a_frame_of_stars_is_as_that_image() {
    let Some(_) = adapter() else { return };
    let image = fields::exposed(&fields::stars(&[(48, 48, 4e4), (20, 70, 800.0)]));
    let psf = fields::psf();
    let options = options(Method::Unified);
    let statistics =
        block_on(Pipeline::new(&CPU, &options).unwrap().analyse(Problem::new(&image, &psf))).unwrap();
    let preparing = FrameRestorer::with_statistics(
        &HOST,
        image.size(),
        psf.side(),
        Alpha::Ignored,
        &options,
        &statistics,
    );
    let mut restorer = block_on(preparing).unwrap();
    restorer.set(&psf, &options).unwrap();
    let [source, destination] = [&image; 2].map(buffer);
    let route = block_on(restorer.route(&source, &destination)).unwrap();
    draw(&mut restorer, &route);
    let [frame, expected] = [read_buffer(&destination, image.size()), restored(&image, &psf, &options)]
        .map(|image| mapped(&image, |v| v / fields::NOISE));
    assert!(psnr(&frame, &expected) > 30.0, "{:.0} dB below the sky's noise", psnr(&frame, &expected));
}

#[test]
fn a_wrong_surface_is_named() {
    let Some(_) = adapter() else { return };
    let (image, options) = (photo(SIDE, SIDE), options(Method::Wiener));
    let restorer = prepared(image.size(), Alpha::Ignored, &options);
    let good = texture(&image, TextureFormat::Rgba8Unorm, |_| 1.0);
    for (source, cause) in [
        (texture(&image, TextureFormat::Rgba8Uint, |_| 1.0), "is Rgba8Uint"),
        (texture(&photo(SIDE, 8), TextureFormat::Rgba8Unorm, |_| 1.0), "is 96x8"),
        (good.clone(), "in place"),
    ] {
        assert_fails(block_on(restorer.route(&source, &good)), cause);
    }
    assert_fails(block_on(restorer.route(&buffer(&photo(8, 8)), &good)), "has 768 bytes");
}

#[test]
fn the_cpu_has_no_frames() {
    let (size, options) = (Size { width: SIDE, height: SIDE, channels: 3 }, Options::default());
    assert_fails(block_on(FrameRestorer::new(&CPU, size, 13, Alpha::Ignored, &options)), "not the CPU");
}
