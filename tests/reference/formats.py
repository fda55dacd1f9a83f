"""Checks files against the usual Python readers: formats.py FOLDER.

Each file goes through `unsmear blur` with a one-pixel PSF, into a TIFF and into its own format.
Both must hold the pixels that Pillow, tifffile, astropy or OpenEXR read from the original, and the
second its metadata too.
"""

import argparse
import re
import subprocess
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import imagecodecs
import numpy as np
import OpenEXR
import tifffile
from astropy.io import fits
from PIL import Image, ImageOps

Contents = tuple[list[np.ndarray], dict[str, object]]


def read_photo(path: Path) -> Contents:
    with Image.open(path) as image:
        profile = image.info.get("icc_profile") if image.mode != "CMYK" else None
        metadata = {"icc": profile or None, "exif": dict(image.getexif()), "size": image.size}
        if path.suffix == ".png":  # Pillow cuts 16-bit colour to 8 bits
            return [imagecodecs.png_decode(path.read_bytes())], metadata
        return [np.asarray(ImageOps.exif_transpose(image.convert("RGB") if image.mode == "CMYK" else image))], metadata


def read_tiff(path: Path) -> Contents:
    with tifffile.TiffFile(path) as file:
        pages = []
        for page in file.pages:
            pixels = np.moveaxis(page.asarray(), 0, -1) if page.axes.startswith("S") else page.asarray()
            if page.photometric == 3:
                pixels = (page.colormap.T[pixels.astype(int)] >> 8).astype(np.uint8)
            pixels = pixels.astype(np.uint8) * 255 if pixels.dtype == bool else pixels
            pages.append(~pixels if page.photometric == 0 else pixels)
        kept = ("ImageDescription", "XResolution", "YResolution", "ResolutionUnit", "InterColorProfile", "Make", "IJMetadata")
        metadata = {tag.name: str(tag.value) for tag in file.pages[0].tags if tag.name in kept}
        if file.is_ome:  # a new file may not keep the old one's identity
            metadata["ImageDescription"] = re.sub(r' UUID="[^"]*"', "", metadata["ImageDescription"])
        return pages, metadata | {"shape": sorted(n for n in file.series[0].shape if n != 3)}


def read_fits(path: Path) -> Contents:
    with fits.open(path) as units:
        stale = ("CHECKSUM", "DATASUM", "DATAMIN", "DATAMAX", "SIMPLE", "XTENSION", "PCOUNT", "GCOUNT", "EXTEND")
        cards = [[str(card) for card in unit.header.cards if card.keyword not in stale and "unsmear" not in str(card)] for unit in units]
        images = [unit.data for unit in units if unit.is_image and unit.data is not None and unit.name not in ("ERR", "DQ")]
        tables = [unit.data.tobytes() for unit in units if not unit.is_image]
        pages = [np.moveaxis(data.reshape(-1, *data.shape[-2:]), 0, -1)[::-1] for data in images]
        return pages, {"cards": [[card[:30] for card in unit] for unit in cards], "tables": tables}


def read_exr(path: Path) -> Contents:
    with OpenEXR.File(str(path), separate_channels=True) as file:
        channels = file.channels()
        names = [name for name in "RGBYA" if name in channels]
        metadata = {key: str(value) for key, value in file.header().items() if key.endswith("Window") or key in ("chromaticities", "owner")}
        return [np.stack([channels[name].pixels for name in names], -1)], metadata


def read_hdr(path: Path) -> Contents:
    return [imagecodecs.rgbe_decode(path.read_bytes())], {}


def read(path: Path) -> Contents:
    readers = {".tif": read_tiff, ".tiff": read_tiff, ".fits": read_fits, ".exr": read_exr, ".hdr": read_hdr}
    return ([np.load(path)], {}) if path.suffix == ".npy" else readers.get(path.suffix, read_photo)(path)


def differences(ours: list[np.ndarray], theirs: list[np.ndarray], levels: float) -> list[str]:
    """`levels` is the mean difference to allow where a lossy format's decoders may differ."""
    if [np.squeeze(page).shape for page in ours] != [np.squeeze(page).shape for page in theirs]:
        return [f"shapes {[page.shape for page in ours]} for {[page.shape for page in theirs]}"]
    a, b = (np.concatenate([page.astype(float).ravel() for page in pages]) for pages in (ours, theirs))
    same = np.mean(abs(a - b)) <= levels if levels else np.allclose(a, b, rtol=2e-7, atol=0, equal_nan=True)
    return [] if same else [f"pixels differ by {np.nanmean(abs(a - b)):.3g} on average"]


def check(unsmear: str, path: Path, folder: Path) -> tuple[str, str]:
    copies = [folder / "other.tif", folder / f"same{path.suffix}"]
    for copy in copies:
        run = subprocess.run([unsmear, "blur", path, "--psf", "box:1", "-o", copy], capture_output=True, text=True, check=False)
        if run.returncode:
            return "refused" if run.returncode == 1 else "wrong", run.stderr.strip()
    try:
        pixels, metadata = read(path)
    except (ValueError, OSError, RuntimeError) as error:
        return "unchecked", f"its Python reader fails: {error}"
    lossy = path.suffix in (".jpg", ".webp") or "jpeg" in path.name
    problems = differences(read(copies[0])[0], pixels, 1.0 if lossy else 0)
    same_pixels, same_metadata = read(copies[1])
    problems += differences(same_pixels, pixels, 3.0 if lossy else 0)
    problems += [f"{key} changed" for key in metadata if same_metadata.get(key) != metadata[key]]
    return "wrong" if problems else "right", "; ".join(problems)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--unsmear", default="unsmear", help="the command to run")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for path in sorted(path for path in args.folder.rglob("*.*") if path.suffix not in (".md", ".csv")):
            verdict, reason = check(args.unsmear, path, Path(folder))
            counts[verdict] += 1
            if verdict != "right":
                print(f"{verdict}: {path.name}: {reason}")
    print(dict(counts))


if __name__ == "__main__":
    main()
