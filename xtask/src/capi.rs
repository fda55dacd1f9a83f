//! Building, installing and testing the C library.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::pictures::Pictures;
use crate::{Outcome, cargo, copy, output, read, root, run, target, unsmear, write};

/// The name that `capi/build.rs` gives the shared library.
const SONAME: &str = "libunsmear.so.0";

/// A folder with the header, both libraries and the pkg-config file.
pub struct Prefix(pub PathBuf);

impl Prefix {
    pub fn release(folder: &Path) -> Outcome<Self> {
        run(cargo().args(["build", "--locked", "--release", "--package", "unsmear-capi"]))?;
        Self::fill(folder, "release")
    }

    /// Also builds the command, to compare with. `packages` are flags that choose what cargo builds.
    pub fn for_tests(packages: &[String]) -> Outcome<Self> {
        let own = packages.is_empty().then_some(["--package", "unsmear-capi", "--package", "unsmear"]);
        run(cargo().args(["build", "--locked"]).args(packages).args(own.iter().flatten()))?;
        Self::fill(&target().join("capi-test"), "debug")
    }

    fn fill(folder: &Path, profile: &str) -> Outcome<Self> {
        let built = target().join(profile);
        if !cfg!(target_os = "linux") {
            return Err(format!(
                "only Linux's layout is known; take capi/include/unsmear.h, and unsmear_capi from {built:?}"
            ));
        }
        let folder =
            std::path::absolute(folder).map_err(|error| format!("cannot use {folder:?}: {error}"))?;
        let lib = folder.join("lib");
        copy(&root().join("capi/include/unsmear.h"), &folder.join("include/unsmear.h"))?;
        copy(&built.join("libunsmear_capi.a"), &lib.join("libunsmear.a"))?;
        copy(&built.join("libunsmear_capi.so"), &lib.join(SONAME))?;
        run(Command::new("ln").args(["-sf", SONAME]).arg(lib.join("libunsmear.so")))?;
        let description =
            include_str!("../../capi/unsmear.pc.in").replace("@VERSION@", env!("CARGO_PKG_VERSION"));
        write(&lib.join("pkgconfig/unsmear.pc"), description.as_bytes())?;
        Ok(Self(folder))
    }

    /// A command for the C compiler that links with the library. `flags` are a shell's words for any others.
    pub fn compiler(&self, source: &str, flags: &str, is_static: bool) -> Outcome<Command> {
        let mut query = Command::new("pkg-config");
        query.env("PKG_CONFIG_PATH", self.0.join("lib/pkgconfig"));
        query.args(["--cflags", "--libs"]).args(is_static.then_some("--static"));
        let mut own = output(query.arg("unsmear"))?;
        if is_static {
            own = own.replace("-lunsmear", "-l:libunsmear.a");
        }
        // A shell reads the flags, since pkg-config escapes any spaces in them for one.
        let mut command = Command::new("sh");
        command
            .arg("-c")
            .arg(format!("${{CC:-cc}} -std=c11 -O2 -g \"$@\" {} {}", own.trim(), flags.trim()))
            .arg("cc");
        command.arg(root().join(source));
        Ok(command)
    }

    fn program(&self, source: &str, name: &str, is_static: bool) -> Outcome<PathBuf> {
        let program = self.0.join(name);
        let mut compiler = self.compiler(source, "-lm", is_static)?;
        compiler.args(["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Wl,-rpath,$ORIGIN/lib", "-o"]);
        run(compiler.arg(&program))?;
        Ok(program)
    }
}

pub fn install(folder: &Path) -> Outcome {
    let Prefix(folder) = Prefix::release(folder)?;
    println!(
        "Installed. For pkg-config to find it, add {} to PKG_CONFIG_PATH.",
        folder.join("lib/pkgconfig").display()
    );
    Ok(())
}

pub fn header() -> Outcome {
    let mut command = Command::new("cbindgen");
    command.args(["--quiet", "capi", "--output", "capi/include/unsmear.h"]).current_dir(root());
    run(&mut command).map_err(|error| format!("{error}; `cargo install cbindgen` installs it"))
}

pub fn test(packages: &[String]) -> Outcome {
    let prefix = Prefix::for_tests(packages)?;
    let interface = prefix.program("capi/tests/interface.c", "interface", false)?;
    run(Command::new(&interface).arg("cpu"))?;
    if output(unsmear("debug").args(["adapters", "--json"]))?.contains(r#""backend":"vulkan""#) {
        run(Command::new(&interface).arg("vulkan"))?;
    } else {
        println!("WGSL was skipped, since there is no Vulkan driver");
    }
    if output(Command::new("valgrind").arg("--version")).is_ok() {
        // Idle threads still hold their own memory at the end, which counts as possibly lost.
        let leaks = [
            "--leak-check=full",
            "--show-leak-kinds=definite,indirect",
            "--errors-for-leak-kinds=definite,indirect",
        ];
        run(Command::new("valgrind")
            .args(["--quiet", "--error-exitcode=1", "--fair-sched=yes"])
            .args(leaks)
            .arg(&interface)
            .arg("cpu"))?;
    } else {
        println!("The check of memory was skipped, since valgrind is not installed");
    }
    example_gives_the_commands_picture(&prefix)?;
    println!("The C interface passed");
    Ok(())
}

fn example_gives_the_commands_picture(prefix: &Prefix) -> Outcome {
    let example = prefix.program("capi/examples/restore.c", "restore", true)?;
    let pictures = Pictures::new(&prefix.0)?;
    let Pictures { width, height, .. } = pictures;
    let header = format!("P6\n{width} {height}\n255\n").into_bytes();
    write(&prefix.0.join("blurred.ppm"), &[header.clone(), pictures.samples("blurred.png")?].concat())?;
    output(Command::new(example).args(["blurred.ppm", "sharp.ppm"]).current_dir(&prefix.0))?;
    pictures.unsmear("restore blurred.png -o expected.png")?;
    let written = read(&prefix.0.join("sharp.ppm"))?;
    pictures.ensure_same(written.strip_prefix(&header[..]).unwrap_or_default(), "expected.png")
}
