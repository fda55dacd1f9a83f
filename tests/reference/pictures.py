"""Remakes the manual's pictures: pictures.py [--unsmear COMMAND].

The photos are scikit-image's free ones, and the rest is simulated. Each is restored with no flag but those that the manual shows.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from astropy.io import fits
from PIL import Image
from scipy import signal
from skimage import data

import volumes
from models import ASSETS

DOCS = ASSETS.parent / "docs"
RANDOM = np.random.default_rng(0)


def night(path: Path) -> None:
    """The rocket at dusk, with its lamps far above white, shaken in linear light."""
    light = (data.rocket() / 255) ** 2.2
    light *= 1 + 8 * np.clip((light.max(-1, keepdims=True) - 0.8) / 0.2, 0, 1)
    blurred = signal.fftconvolve(light, np.load(ASSETS / "kernels/levin2.npy")[..., None], "valid", axes=(0, 1))
    noisy = RANDOM.poisson(5000 * blurred.clip(0)) / 5000
    Image.fromarray((255 * noisy.clip(0, 1) ** (1 / 2.2)).round().astype(np.uint8)).save(path, quality=94)


def stars(path: Path) -> None:
    y, x = np.mgrid[:300, :400]
    light = np.full(y.shape, 200.0)
    for row, column, peak in zip(RANDOM.uniform(0, 300, 140), RANDOM.uniform(0, 400, 140), np.geomspace(100, 2e4, 140)):
        light += peak * (1 + ((y - row) ** 2 + (x - column) ** 2) / 5**2) ** -3
    fits.writeto(path, RANDOM.poisson(light).astype(np.float32))


def stack(path: Path) -> None:
    light = signal.fftconvolve(volumes.specimen("filaments", RANDOM), volumes.psf("widefield", 65, 200), "same")[20:-20]
    tifffile.imwrite(path, RANDOM.poisson(300 * light.clip(0) / light.max() + 10).astype(np.uint16))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unsmear", default="unsmear", help="the command to run")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def compared(source: Path, *flags: str, extension: str = "png") -> Path:
            both = folder / f"both.{extension}"
            subprocess.run([args.unsmear, "restore", source, "-o", folder / f"out{source.suffix}", "--compare", both, *flags], check=True)
            return both

        def keep(name: str, picture: Image.Image) -> None:
            picture.resize((900, 900 * picture.height // picture.width), Image.LANCZOS).save(DOCS / f"{name}.jpg", quality=86)

        night(folder / "night.jpg")
        stars(folder / "stars.fits")
        stack(folder / "stack.tif")
        keep("shaken", Image.open(compared(ASSETS / "samples/shaken.jpg")))
        keep("soft", Image.open(compared(ASSETS / "samples/defocused.jpg")))
        keep("night", Image.open(compared(folder / "night.jpg", "--psf", "blind")))
        keep("rings", Image.open(compared(ASSETS / "samples/defocused.jpg", "--psf", "defocus:7")))
        keep("stack", Image.open(compared(folder / "stack.tif", "--psf", "widefield:1.4,520", "--voxel", "65,200")))
        field = fits.getdata(compared(folder / "stars.fits", extension="fits"))
        keep("stars", Image.fromarray((255 * (np.arcsinh((field - 170) / 60) / 6).clip(0, 1)).astype(np.uint8)))


if __name__ == "__main__":
    main()
