//! GPUs that go wrong. Each must end in a right picture or a clear error.

use pollster::block_on;
use unsmear::blocking::{self, Restorer};
use unsmear::gpu::{Target, Tuning};
use unsmear::{Context, Method, Precision, Size, Tier};

use crate::driver::adapter;
use crate::folder::Folder;
use crate::scenes::*;
use crate::wgsl::hosts_context;

fn retargeted(context: &Context, change: impl FnOnce(&mut Target)) -> Context {
    let gpu = context.gpu().unwrap();
    let mut target = gpu.target(Precision::F32);
    change(&mut target);
    gpu.with_target(target).into()
}

#[test]
fn a_tier_that_is_wrong_or_does_not_compile_is_dropped() {
    let Some(context) = adapter().map(|adapter| block_on(Context::open(&adapter)).unwrap()) else { return };
    let best = context.tier(Precision::CooperativeMatrix);
    let sound = block_on(context.clone().tried());
    assert!(
        sound.notes().is_empty() && sound.tier(Precision::CooperativeMatrix) == best,
        "{:?}",
        sound.notes()
    );

    // These claim f16 that they lack, and subgroups of another size.
    let mut liars = vec![(
        retargeted(&hosts_context().unwrap(), |target| target.has_f16 = true),
        Tier::F32,
        "does not run",
    )];
    if best == Tier::CooperativeMatrix {
        liars.push((
            retargeted(&context, |target| {
                (target.has_subgroups, target.subgroup_size) = (false, target.subgroup_size / 2)
            }),
            Tier::F16,
            "gives a wrong result",
        ));
    }
    for (liar, left, cause) in liars {
        let tried = block_on(liar.tried());
        assert!(tried.notes().len() == 1 && tried.notes()[0].contains(cause), "{:?}", tried.notes());
        assert!(!tried.is_cpu() && tried.tier(Precision::CooperativeMatrix) == left);
    }
}

#[test]
fn the_cpu_takes_over_from_a_gpu_that_runs_nothing() {
    let Some(context) = hosts_context() else { return };
    context.device().destroy();
    let tried = block_on(context.tried());
    assert!(tried.is_cpu() && tried.notes()[0].contains("the CPU"), "{:?}", tried.notes());
}

#[test]
fn a_submission_that_fails_without_a_word_gives_no_picture() {
    let Some(context) = hosts_context() else { return };
    let ((_, blurred), options) = (shaken_photo(), options(Method::Wiener));
    let right = blocking::restore(&context, &blurred, &shake(), &options).unwrap().image;
    let losing = |sound| {
        let faulty = context.gpu().unwrap().losing_a_submission_after(sound).into();
        blocking::restore(&faulty, &blurred, &shake(), &options)
    };
    let failures = Vec::from_iter((0..).map(losing).take_while(Result::is_err));
    assert!(failures.len() > 4 && losing(failures.len() as u32).unwrap().image == right);
    failures.into_iter().for_each(|failure| assert_fails(failure, "was lost"));
}

#[test]
fn no_dispatch_is_long_enough_for_a_watchdog() {
    let Some(context) = hosts_context() else { return };
    let size = Size { width: 900, height: 900, channels: 3 };
    let weak = retargeted(&context, |target| target.longest_dispatch = 400_000_000);
    let [whole, tiled] = [&context, &weak]
        .map(|context| Restorer::new(context, size, 9, &options(Method::Wiener)).unwrap().cost());
    assert!(
        whole.longest_dispatch > 400_000_000 && tiled.longest_dispatch <= 400_000_000,
        "{whole:?}, {tiled:?}"
    );
}

#[test]
fn a_device_that_is_short_of_memory_gets_smaller_tiles_or_says_so() {
    let Some(context) = hosts_context() else { return };
    let size = Size { width: 2000, height: 2000, channels: 3 };
    let prepare = |free_bytes| {
        let crowded = context.gpu().unwrap().with_free_bytes(free_bytes).into();
        Restorer::new(&crowded, size, 9, &options(Method::Wiener))
    };
    let whole = prepare(u64::MAX).unwrap().cost();
    let tiled = prepare(whole.peak_memory / 4).unwrap().cost();
    assert!(tiled.dispatches >= 4 * whole.dispatches, "{whole:?}, {tiled:?}");
    assert_fails(prepare(1000).map(drop), "ran out of memory");
}

#[test]
fn the_trial_and_the_tuning_are_remembered_where_they_can_be() {
    let Some(adapter) = adapter() else { return };
    let (folder, backend) = (Folder::new(), adapter.get_info().backend);
    let line = format!(
        "restore sharp.png --psf box:3 --method wiener --boundary periodic -o out.png --adapter {backend}"
    );
    let trace = |line: &str, cache: &str| {
        let mut command = folder.command(line);
        command.env("XDG_CACHE_HOME", folder.path(cache)).env("LOCALAPPDATA", folder.path(cache));
        let output = command.env("RUST_LOG", "unsmear=trace").output().unwrap();
        assert!(output.status.success());
        String::from_utf8_lossy(&output.stderr).into_owned()
    };
    let is_tried = |cache| trace(&line, cache).contains("compiling conv");
    assert_eq!(["cache", "cache", "sharp.png"].map(is_tried), [true, false, true]);

    let entries = |path| std::fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
    let own = entries(folder.path("cache/unsmear")).next().unwrap();
    let takes_columns = |short_columns| {
        let tuning = serde_json::to_vec(&Tuning { short_columns, ..Target::portable().tuning }).unwrap();
        let checksum = crc32fast::hash(&tuning).to_le_bytes();
        std::fs::write(own.join("tuning"), [&checksum, &tuning[..]].concat()).unwrap();
        let bench = format!("bench --method wiener --sizes 48 --repeats 0 --adapter {backend}");
        // That is the body of `lane_count`.
        trace(&bench, "cache").contains(&format!(" return {short_columns};"))
    };
    // Only the first is among the choices.
    assert_eq!([2, 16].map(takes_columns), [true, false]);

    entries(own.clone()).for_each(|file| std::fs::write(file, "damaged").unwrap());
    assert_eq!(["cache", "cache"].map(is_tried), [true, false]);
}

#[test]
#[ignore = "slow in software"]
fn a_tuned_gpu_gives_the_same_picture() {
    let Some(context) = hosts_context() else { return };
    let ((_, blurred), options) = (shaken_photo(), options(Method::Unified));
    let [before, after] = [&context, &block_on(context.tuned()).unwrap()]
        .map(|context| blocking::restore(context, &blurred, &shake(), &options).unwrap().image);
    assert!(psnr(&before, &after) > 100.0);
}
