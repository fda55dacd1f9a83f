//! Preparing and running: progress, cancelling, repeats and refusals.

use std::ops::ControlFlow;
use std::task::{Context as Task, Waker};

use pollster::block_on;
use unsmear::blocking::{self, Restorer};
use unsmear::{Context, Error, Method, Psf, Size, Weights};

use crate::scenes::*;

#[test]
fn a_job_reports_progress_and_survives_cancelling() {
    report_and_cancel(&CPU);
}

pub fn report_and_cancel(context: &Context) {
    let (_, blurred) = shaken_photo();
    let mut restorer = Restorer::new(context, blurred.size(), 15, &options(Method::Unified)).unwrap();
    let mut shares = Vec::new();
    let record = |share| {
        shares.push(share);
        ControlFlow::Continue(())
    };
    let first = restorer.run_with_progress(&blurred, &shake(), record).unwrap().image;
    assert!(
        shares.len() > 3 && shares.is_sorted() && shares[0] == 0.0 && shares.last() == Some(&1.0),
        "{shares:?}"
    );

    let stop_midway = |share| if share > 0.0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    assert!(matches!(restorer.run_with_progress(&blurred, &shake(), stop_midway), Err(Error::Cancelled)));
    assert!(restorer.run(&blurred, &shake()).unwrap().image == first);
}

#[test]
fn a_dropped_job_leaves_the_restorer_usable() {
    drop_a_job(&CPU);
}

pub fn drop_a_job(context: &Context) {
    let ((_, blurred), psf) = (shaken_photo(), shake());
    let mut restorer =
        block_on(unsmear::Restorer::new(context, blurred.size(), 13, &options(Method::Wiener))).unwrap();
    let first = block_on(restorer.run(&blurred, &psf)).unwrap().image;
    // One poll leaves it in the measuring of the noise.
    let _ = Box::pin(restorer.run(&blurred, &psf)).as_mut().poll(&mut Task::from_waker(Waker::noop()));
    assert!(block_on(restorer.run(&blurred, &psf)).unwrap().image == first);
}

#[test]
fn a_job_can_move_between_threads() {
    fn send<T: Send>(job: T) -> T {
        job
    }
    let ((_, blurred), psf, options) = (shaken_photo(), shake(), options(Method::Wiener));
    let job = send(unsmear::restore(&CPU, &blurred, &psf, &options));
    assert!(std::thread::scope(|scope| scope.spawn(|| block_on(job).is_ok()).join().unwrap()));
}

#[test]
fn any_number_of_threads_gives_the_same_bits() {
    let (_, blurred) = framed(&photo(230, 170), &shake(), 0.004);
    for method in Method::ALL {
        let [one, several] = [1, 5].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| restored(&blurred, &shake(), &options(method)))
        });
        assert!(one == several, "{method}");
    }
}

#[test]
fn what_cannot_be_restored_is_refused() {
    let (_, blurred) = shaken_photo();
    let mut options = options(Method::Wiener);
    let mut restorer = Restorer::new(&CPU, blurred.size(), 13, &options).unwrap();
    assert_fails(restorer.run(&photo(20, 20), &shake()), "the image is 20x20x3");
    assert_fails(restorer.run(&blurred, &shape("box:15")), "15 pixels across");
    assert_fails(blocking::restore(&CPU, &photo(8, 8), &shake(), &options), "larger than the image");
    assert_fails(
        Restorer::new(&CPU, Size { width: 1 << 20, height: 1 << 20, channels: 3 }, 13, &options),
        "over the limit",
    );
    assert_fails(Restorer::new(&CPU, blurred.size(), Psf::MAX_SIDE + 1, &options), "from 1 to 511");
    options.memory = Some(100_000);
    assert_fails(Restorer::new(&CPU, blurred.size(), 13, &options), "needs at least");
    options.weights = Weights::built_in(Method::Nbdn);
    assert_fails(Restorer::new(&CPU, blurred.size(), 13, &options), "these weights are for nbdn");
}

#[test]
fn weights_are_replaceable_and_checked() {
    let file = include_bytes!("../../assets/weights/unified.safetensors");
    let with_first_tail = |bits: [u8; 2]| {
        let (header, metadata) = safetensors::SafeTensors::read_metadata(file).unwrap();
        let (start, end) = metadata.info("priors.0.tail.weight").unwrap().data_offsets;
        let mut bytes = file.to_vec();
        bytes[8 + header..][start..end].chunks_mut(2).for_each(|value| value.copy_from_slice(&bits));
        Weights::from_safetensors(&bytes)
    };
    assert_fails(with_first_tail(half::f16::NAN.to_le_bytes()), "priors.0.tail.weight holds NaN");
    assert_fails(Weights::from_safetensors(&file[..file.len() / 2]), "not a whole safetensors file");
    assert_fails(Weights::from_safetensors(include_bytes!("../golden/nbdn.safetensors")), "none of");

    let ((_, blurred), mut options) = (shaken_photo(), options(Method::Unified));
    let built_in = restored(&blurred, &shake(), &options);
    options.weights = Some(Weights::from_safetensors(file).unwrap());
    assert!(restored(&blurred, &shake(), &options) == built_in);
    options.weights = Some(with_first_tail([0, 0]).unwrap());
    assert!(psnr(&restored(&blurred, &shake(), &options), &built_in) < 70.0);
}
