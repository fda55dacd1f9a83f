"""Measures what each method does to stars: stars.py [--brightest TIMES_SKY] [restore's flags].

A 256x256 field has 49 stars at random sub-pixel positions, a Moffat PSF of 4 px, a sky of 200
photons and a read noise of 5. Flux and centroid are measured within 8 px of the true position,
over the true sky. A ring's depth is the lowest mean of any annulus there, in the sky's deviations.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import signal

SIDE, SKY, READ, APERTURE = 256, 200.0, 5.0, 8
METHODS = ("unified", "irestnet", "nbdn", "tv", "richardson-lucy", "wiener")
Y, X = np.mgrid[:SIDE, :SIDE]


def field(brightest: float | None, psf: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The stars as rows of y, x and flux; the scene; and the observation."""
    random = np.random.default_rng(0)
    grid = 32.0 * np.mgrid[1:8, 1:8].reshape(2, -1).T
    stars = np.column_stack([grid + random.uniform(-2, 2, grid.shape), random.permutation(np.geomspace(1e4, 1e6, 49))])
    if brightest:
        stars[24, 2] = brightest * SKY / psf.max()
    spots = (np.exp(-((Y - y) ** 2 + (X - x) ** 2) / (2 * 0.6**2)) for y, x, _ in stars)
    scene = np.sum([flux * spot / spot.sum() for spot, flux in zip(spots, stars[:, 2])], 0)
    light = signal.fftconvolve(scene, psf, "same") + SKY
    return stars, scene + SKY, random.poisson(light) + READ * random.normal(size=light.shape)


def describe(image: np.ndarray, scene: np.ndarray, stars: np.ndarray) -> str:
    deviation, rows = np.sqrt(SKY + READ**2), []
    for y, x, flux in stars:
        radius = np.hypot(Y - y, X - x)
        light = (image - SKY) * (radius <= APERTURE)
        ring = min(np.mean(image[abs(radius - r) < 0.75]) for r in range(2, 15)) - SKY
        offset = np.hypot((light * Y).sum() / light.sum() - y, (light * X).sum() / light.sum() - x)
        rows.append((100 * abs(light.sum() / flux - 1), offset, max(-ring, 0) / deviation, image[radius < 2].max() / scene[radius < 2].max()))
    median, worst = np.median(rows, 0), np.max(rows, 0)
    empty = np.min([np.hypot(Y - y, X - x) for y, x, _ in stars], 0) > 14
    return (
        f"flux {median[0]:.1f}% ({worst[0]:.1f}%), position {median[1]:.3f} ({worst[1]:.3f}) px, ring {median[2]:.1f} ({worst[2]:.1f}), "
        f"peak {median[3]:.2f} of the truth's, sky error {np.sqrt(np.mean((image[empty] - SKY) ** 2)) / deviation:.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brightest", type=float, help="make the middle star's peak this many times the sky")
    parser.add_argument("--methods", nargs="+", default=METHODS)
    parser.add_argument("--unsmear", default="unsmear", help="the command to run")
    args, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        psf, blurred, restored = (Path(folder, name) for name in ("psf.npy", "blurred.npy", "restored.npy"))
        subprocess.run([args.unsmear, "psf", "moffat:4,4.5", "-o", psf], check=True)
        stars, scene, observed = field(args.brightest, np.load(psf).astype(float))
        np.save(blurred, observed.astype(np.float32))
        print("median (worst)\ninput:", describe(observed, scene, stars))
        for method in args.methods:
            subprocess.run([args.unsmear, "restore", blurred, "--psf", psf, "--method", method, "-o", restored, *flags], check=True)
            print(f"{method}:", describe(np.load(restored).astype(float), scene, stars), flush=True)


if __name__ == "__main__":
    main()
