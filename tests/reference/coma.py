"""Measures stars in the middle and the corners of a wide field, beside regularizepsf: coma.py UNSMEAR FITS.

The same bright, unclipped stars are measured in each picture, by their second moments above a tenth of the peak.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import regularizepsf
from astropy.io import fits
from scipy import ndimage

Array = np.ndarray
REACH, PATCH = 10, 128


def stars(image: Array) -> Array:
    smooth = ndimage.gaussian_filter(image, 1.2) - ndimage.uniform_filter(image, 41)
    is_peak = (smooth == ndimage.maximum_filter(smooth, 4 * REACH)) & (smooth > 25 * np.median(np.abs(smooth)))
    places = np.argwhere(is_peak & (ndimage.maximum_filter(image, 2 * REACH) < 0.8 * image.max()))
    return places[((places > 2 * REACH) & (places < np.array(image.shape) - 2 * REACH)).all(1)]


def shape(image: Array, y: int, x: int) -> list[float]:
    """The FWHM of a Gaussian with its moments, its ellipticity, and its flux."""
    around = image[y - 2 * REACH : y + 2 * REACH + 1, x - 2 * REACH : x + 2 * REACH + 1]
    rim = np.concatenate([around[:REACH].ravel(), around[-REACH:].ravel()])
    # The noise is skewed, so its median would move as it is smoothed.
    ground = rim[rim < np.median(rim) + 60].mean()
    light = (around - ground)[REACH:-REACH, REACH:-REACH]
    if not light.max() > 0:
        return [np.nan] * 3
    labels, _ = ndimage.label(light > 0.1 * light.max())
    is_core = labels == labels.flat[light.argmax()]
    spread = np.cov(np.argwhere(is_core).T, aweights=light[is_core], bias=True).reshape(2, 2) + np.eye(2) / 12
    # A Gaussian that is cut at a tenth keeps 74% of its variance.
    short, long = np.sqrt(np.linalg.eigvalsh(spread) / 0.744)
    return [2.355 * np.sqrt(short * long), 1 - short / long, light.sum()]


def regularized(image: Array, fwhm: float) -> Array:
    @regularizepsf.simple_functional_psf
    def target(row: Array, col: Array) -> Array:
        taps = np.exp(-((row - PATCH / 2) ** 2 + (col - PATCH / 2) ** 2) * 2.773 / fwhm**2)
        return taps / taps.sum()

    # Its windows would show in the sky.
    image = image - ndimage.median_filter(image[::16, ::16], 9).repeat(16, 0).repeat(16, 1)
    source, _ = regularizepsf.ArrayPSFBuilder(PATCH).build(image[None], star_threshold=10)
    transform = regularizepsf.ArrayPSFTransform.construct(source, target.as_array_psf(source.coordinates, PATCH), 1, 0.1)
    return transform.apply(image)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool")
    parser.add_argument("field", type=Path)
    args = parser.parse_args()
    image = fits.getdata(args.field).astype(float)
    places = stars(image)
    radius = np.hypot(*(2 * places / image.shape - 1).T) / np.sqrt(2)
    zones = {"middle": places[radius < 0.3], "corners": places[radius > 0.72]}
    before = {zone: np.array([shape(image, *place) for place in own]) for zone, own in zones.items()}

    def row(name: str, result: Array, seconds: float) -> None:
        print(f"{name}, {seconds:.0f} s")
        for zone, own in zones.items():
            shapes = np.array([shape(result, *place) for place in own])
            fwhm, ellipticity, _ = np.nanmedian(shapes, 0)
            flux = np.nanmedian(shapes[:, 2] / before[zone][:, 2])
            count = np.isfinite(shapes[:, 0]).sum()
            print(f"  {count} stars in the {zone}: FWHM {fwhm:.2f}, ellipticity {ellipticity:.2f}, flux {flux:.3f}", flush=True)

    row("input", image, 0)
    with tempfile.TemporaryDirectory() as folder:
        result, mean = Path(folder, "out.fits"), Path(folder, "mean.fits")
        subprocess.run([args.tool, "psf", args.field, "-o", mean], check=True, capture_output=True)
        for name, psf in {"the default": "auto", "the mean PSF": mean}.items():
            start = time.perf_counter()
            command = [args.tool, "restore", args.field, "--psf", psf, "--fidelity", "rough", "-o", result]
            subprocess.run(command, check=True, capture_output=True)
            row(name, fits.getdata(result).astype(float), time.perf_counter() - start)
    start = time.perf_counter()
    row("regularizepsf", regularized(image, np.median(before["middle"][:, 0])), time.perf_counter() - start)


if __name__ == "__main__":
    main()
