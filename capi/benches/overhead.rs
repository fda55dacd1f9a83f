//! What a restoration costs through the C interface, beside the Rust call on an image that is in
//! floats already. The two take turns, so that a busy machine slows both alike.

use std::ffi::CString;
use std::ops::ControlFlow;
use std::ptr::{null, null_mut};
use std::time::Instant;

use unsmear::{Encoding, Image, Method, Options, Problem, PsfShape, Size, blocking};
use unsmear_capi::*;

const SIZE: Size = Size { width: 512, height: 512, channels: 3 };
const SHAPE: &str = "motion:15,30";
const ROUNDS: usize = 41;

fn main() -> unsmear::Result<()> {
    let pattern =
        |index: u32| ((index / 3 % SIZE.width / 9) * (index / 3 / SIZE.width / 7) % 180 + index % 7) as u8;
    let mut bytes = Vec::from_iter((0..SIZE.samples()? as u32).map(pattern));
    let image =
        Image::new(SIZE, bytes.iter().map(|&byte| byte.into()).collect())?.with_encoding(Encoding::PHOTO);
    let psf = SHAPE.parse::<PsfShape>()?.to_psf()?;
    let context = blocking::context()?;
    println!("{SIZE} samples of 8 bits on {}, {ROUNDS} rounds", context.name());

    for method in [Method::Unified, Method::Wiener] {
        let mut options = Options::default();
        options.method = method;
        let mut pipeline = blocking::Pipeline::new(&context, &options)?;
        let mut in_rust = || {
            pipeline.restore(Problem::new(&image, &psf), |_| ControlFlow::Continue(())).expect("it restores");
        };
        let mut through_c = call_through_c(method, &mut bytes);
        let rounds =
            Vec::from_iter((0..ROUNDS).map(|_| [milliseconds(&mut in_rust), milliseconds(&mut through_c)]));
        let [rust, c] = [0, 1].map(|side| rounds.iter().map(|round| round[side]).fold(f64::MAX, f64::min));
        let mut ratios = Vec::from_iter(rounds.iter().map(|[rust, c]| c / rust));
        ratios.sort_by(f64::total_cmp);
        let extra = 100.0 * (ratios[ROUNDS / 2] - 1.0);
        println!(
            "{method}: at best {rust:.1} ms in Rust and {c:.1} ms through C; the median round {extra:+.1}%"
        );
    }
    Ok(())
}

fn milliseconds(run: &mut impl FnMut()) -> f64 {
    let start = Instant::now();
    run();
    1e3 * start.elapsed().as_secs_f64()
}

fn call_through_c(method: Method, input: &mut [u8]) -> impl FnMut() {
    let check = |status| assert_eq!(status, UnsmearStatus::Ok);
    let [method, shape] =
        [method.to_string(), SHAPE.into()].map(|text| CString::new(text).expect("plain text"));
    let (mut context, mut restorer, mut psf) = (null_mut(), null_mut(), null_mut());
    unsafe {
        check(unsmear_context_new(null(), &mut context));
        check(unsmear_restorer_new(context.as_ref(), &mut restorer));
        check(unsmear_restorer_set_text(restorer.as_mut(), c"method".as_ptr(), method.as_ptr()));
        check(unsmear_psf_from_shape(shape.as_ptr(), &mut psf));
    }
    let mut output = input.to_vec();
    move || {
        let [input, output] = [&mut *input, &mut output].map(described);
        check(unsafe {
            unsmear_restorer_run(
                restorer.as_mut(),
                psf.as_ref(),
                Some(&input),
                None,
                Some(&output),
                None,
                null_mut(),
            )
        });
    }
}

fn described(bytes: &mut [u8]) -> UnsmearImage {
    let Size { width, height, channels } = SIZE;
    let sample = UnsmearSample::U8 as u32;
    // SAFETY: zero is the default of every other field.
    UnsmearImage {
        data: bytes.as_mut_ptr().cast(),
        width,
        height,
        channels,
        sample,
        ..unsafe { std::mem::zeroed() }
    }
}
