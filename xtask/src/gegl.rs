//! Building, installing and testing the GEGL operation.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::capi::Prefix;
use crate::pictures::Pictures;
use crate::{Outcome, copy, output, root, run, target};

const PLUG_IN: &str = "unsmear.so";

/// The library is linked in, so that the plug-in is one file.
fn build(prefix: &Prefix) -> Outcome<PathBuf> {
    let advice = |error| format!("{error}; install GEGL's headers (Debian and Ubuntu: libgegl-dev)");
    let flags =
        output(Command::new("pkg-config").args(["--cflags", "--libs", "gegl-0.4"])).map_err(advice)?;
    let mut compiler = prefix.compiler("gegl/restore.c", &flags, true)?;
    let plug_in = prefix.0.join(PLUG_IN);
    compiler.args(["-shared", "-fPIC", "-I"]).arg(root().join("gegl"));
    // The library's threads outlive every call, so GEGL must not unmap their code.
    compiler.args(["-Wl,-z,nodelete,--exclude-libs,ALL,--gc-sections,--strip-debug", "-o"]);
    run(compiler.arg(&plug_in))?;
    Ok(plug_in)
}

/// With no folder, it goes where GEGL looks for the user's plug-ins.
pub fn install(folder: Option<&Path>) -> Outcome {
    let data = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from);
    let data = data.or_else(|| Some(std::env::home_dir()?.join(".local/share")));
    let folder = folder.map(Path::to_owned).or_else(|| Some(data?.join("gegl-0.4/plug-ins")));
    let place = folder.ok_or("there is no home folder; name the folder for the plug-in")?.join(PLUG_IN);
    copy(&build(&Prefix::release(&target().join("capi"))?)?, &place)?;
    println!("Installed {}. Start GIMP again to use it.", place.display());
    Ok(())
}

pub fn test(packages: &[String]) -> Outcome {
    let prefix = Prefix::for_tests(packages)?;
    let data = prefix.0.join("share");
    copy(&build(&prefix)?, &data.join("gegl-0.4/plug-ins").join(PLUG_IN))?;
    let pictures = Pictures::new(&prefix.0)?;
    for (properties, flags) in [
        ("", "--psf auto"),
        ("blur=motion length=7.5 angle=30 amount=0.5", "--psf motion:7.5,30 --amount 0.5"),
        ("blur=defocus radius=2.5 method=wiener strength=2", "--psf disk:2.5 --method wiener --strength 2"),
        ("blur=soft sigma=1.5 method=richardson-lucy", "--psf gaussian:1.5 --method richardson-lucy"),
    ] {
        // By itself, `gegl -o` would write 16 bits.
        let line =
            format!("blurred.png -- unsmear:restore {properties} gegl:png-save path=gegl.png bitdepth=8");
        let mut gegl = Command::new("gegl");
        output(gegl.args(line.split_whitespace()).env("XDG_DATA_HOME", &data).current_dir(&prefix.0))?;
        pictures.unsmear(&format!("restore blurred.png {flags} -o expected.png"))?;
        pictures.ensure_same(&pictures.samples("gegl.png")?, "expected.png")?;
    }
    println!("The GEGL operation passed");
    Ok(())
}
