//! The product through WGSL, checked against the native back end. These tests need a GPU or a
//! software Vulkan driver, and say so when there is neither.

use std::ops::ControlFlow;
use std::sync::LazyLock;

use pollster::block_on;
use unsmear::blocking::{self, Restorer};
use unsmear::gpu::Target;
use unsmear::{Boundary, Context, Finder, Image, Method, Precision, Size, Tier, wgpu};

use crate::driver::adapter;
use crate::scenes::*;
use crate::{fields, volumes};

/// A device with all that its adapter offers.
fn context() -> Option<&'static Context> {
    static SHARED: LazyLock<Context> =
        LazyLock::new(|| block_on(Context::open(&adapter().unwrap())).unwrap());
    adapter().map(|_| &*SHARED)
}

/// A device with no optional feature and WebGPU's default limits.
pub fn hosts_context() -> Option<Context> {
    let adapter = adapter()?;
    let (device, queue) = block_on(adapter.request_device(&wgpu::DeviceDescriptor::default())).unwrap();
    Some(Context::from_device(&adapter, device, queue))
}

fn agrees_with_the_cpu(method: Method) {
    let Some(context) = context() else { return };
    let (_, blurred) = shaken_photo();
    let mut options = options(method);
    let native = restored(&blurred, &shake(), &options);
    // The 40 unfolded layers of irestnet amplify rounding errors.
    let least_in_f32 = if method == Method::Irestnet { 90.0 } else { 110.0 };
    for (precision, tier, least) in
        [(Precision::F32, Tier::F32, least_in_f32), (Precision::F16, Tier::F16, 65.0)]
    {
        if context.tier(precision) != tier {
            eprintln!("skipped the {tier} tier: this adapter lacks it");
            continue;
        }
        options.precision = precision;
        let agreement =
            psnr(&blocking::restore(context, &blurred, &shake(), &options).unwrap().image, &native);
        eprintln!("{method} in {tier} agrees with the CPU to {agreement:.0} dB");
        assert!(agreement > least, "{method} in {tier}: {agreement:.0} dB");
    }
}

#[test]
fn a_field_of_stars_is_as_on_the_cpu() {
    let Some(context) = context() else { return };
    let observed = fields::exposed(&fields::stars(&[(48, 48, 4e4), (20, 70, 800.0)]));
    let [native, wgsl] = [&*CPU, context].map(|context| {
        let result =
            blocking::restore(context, &observed, &fields::psf(), &options(Method::Unified)).unwrap();
        assert!(result.report.points_apart);
        mapped(&result.image, |v| v / fields::NOISE)
    });
    let agreement = psnr(&native, &wgsl);
    eprintln!("they differ by {agreement:.0} dB less than the sky's noise");
    assert!(agreement > 30.0);
}

macro_rules! methods {
    ($($name:ident $method:ident),*) => {
        mod agrees_with_the_cpu {$(
            #[test]
            fn $name() {
                super::agrees_with_the_cpu(unsmear::Method::$method);
            }
        )*}
    };
}

methods!(unified Unified, irestnet Irestnet, nbdn Nbdn, tv Tv, richardson_lucy RichardsonLucy, wiener Wiener);

#[test]
fn it_finds_the_blur_that_the_cpu_does() {
    let Some(context) = context() else { return };
    // A blind search has thresholds, at which noise of 1e-7 can already send it another way.
    for (psf, finder, tolerance) in [(shape("disk:3"), Finder::Disk, 1e-4), (shake(), Finder::Blind, 0.1)] {
        let (_, blurred) = framed(&photo(SIDE + 32, SIDE + 32), &psf, 0.004);
        let [own, native] =
            [context, &CPU].map(|context| blocking::estimate(context, &blurred, finder).unwrap());
        let ratio = own.evidence.unwrap() / native.evidence.unwrap();
        assert!(own.shape == native.shape && (ratio - 1.0).abs() < tolerance, "{own}, {native}: {ratio}");
    }
}

#[test]
fn a_job_reports_progress_and_can_be_cancelled_or_dropped() {
    let Some(context) = context() else { return };
    crate::jobs::report_and_cancel(context);
    crate::jobs::drop_a_job(context);
}

#[test]
fn a_hosts_device_gives_the_same_picture_and_compiles_once() {
    let Some(context) = hosts_context() else { return };
    let (_, blurred) = shaken_photo();
    let options = options(Method::Wiener);
    assert_eq!(context.pipeline_count(), 0);
    let first = blocking::restore(&context, &blurred, &shake(), &options).unwrap().image;
    let compiled = context.pipeline_count();
    blocking::restore(&context, &blurred, &shake(), &options).unwrap();
    assert_eq!(context.pipeline_count(), compiled);
    assert!(psnr(&first, &restored(&blurred, &shake(), &options)) > 100.0);

    let smaller = blurred.crop(0, 0, blurred.size().width - 21, blurred.size().height - 34).unwrap();
    let second = blocking::restore(&context, &smaller, &shake(), &options).unwrap().image;
    let added = context.pipeline_count() - compiled;
    assert!(added <= 3 || context.target(Precision::F32).has_fixed_sizes(), "{added} more pipelines");
    assert!(psnr(&second, &restored(&smaller, &shake(), &options)) > 100.0);
}

#[test]
fn large_uploads_arrive_whole_in_every_tile() {
    let Some(context) = context() else { return };
    let size = Size { width: 4500, height: 333, channels: 3 };
    let samples = (0..size.samples().unwrap()).map(|index| (index % 1009) as f32 / 1009.0).collect();
    let image = Image::new(size, samples).unwrap();
    let [ours, native] = [context, &Context::cpu()]
        .map(|context| block_on(unsmear::blur(context, &image, &shake(), Boundary::Open)).unwrap());
    assert!(psnr(&ours, &native) > 100.0);
}

#[test]
fn a_lost_device_is_an_error_and_never_a_picture() {
    let (_, blurred) = shaken_photo();
    for lost_from in [0.0, 0.3] {
        let Some(context) = hosts_context() else { return };
        let options = options(Method::RichardsonLucy);
        let mut restorer = Restorer::new(&context, blurred.size(), 13, &options).unwrap();
        let mut calls = 0.0;
        let destroy = |_| {
            if calls >= lost_from {
                context.device().destroy();
            }
            calls += 0.1;
            ControlFlow::Continue(())
        };
        assert_fails(restorer.run_with_progress(&blurred, &shake(), destroy), "device was lost");
        assert_fails(restorer.run(&blurred, &shake()), "device was lost");
        assert_fails(blocking::restore(&context, &blurred, &shake(), &options), "device was lost");
    }
}

#[test]
fn a_24_megapixel_photo_fits_webgpus_default_limits() {
    let Some(context) = hosts_context() else { return };
    let size = Size { width: 6000, height: 4000, channels: 3 };
    assert_eq!(context.target(Precision::Auto).buffer_bytes(), Target::portable().buffer_bytes);
    for (method, psf_side) in [(Method::Unified, 31), (Method::Wiener, 255)] {
        let mut options = options(method);
        options.memory = Some(1 << 30);
        let restorer = blocking::Restorer::new(&context, size, psf_side, &options).unwrap();
        assert!(
            restorer.cost().peak_memory <= 1 << 30 && restorer.cost().largest_buffer <= 128 << 20,
            "{method}"
        );
    }
}

#[test]
fn a_stack_agrees_with_the_cpu() {
    let Some(context) = hosts_context() else { return };
    let extent = [10, 20, 24].into();
    let psf = volumes::psf("widefield:1.4,520");
    let [_, blurred] = volumes::specimen(extent, &psf);
    let volume = unsmear::Volume::new(extent, blurred.clone()).unwrap();
    for method in [Method::RichardsonLucy, Method::Tv, Method::Wiener] {
        let mut options = options(method);
        options.iterations = Some(10);
        let result = volumes::solve(&context, unsmear::VolumeProblem::new(&volume, &psf), &options).unwrap();
        let native = volumes::restored_samples(extent, &blurred, &psf, &options);
        let agreement = volumes::agreement(&native, &result.volume.to_samples().unwrap());
        assert!(agreement > 90.0, "{method}: {agreement:.0} dB");
    }
}
