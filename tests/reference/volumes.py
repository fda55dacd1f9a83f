"""Scores the command on simulated z-stacks: volumes.py [--seed N] [FLAGS OF unsmear restore].

Each stack is cut from a larger specimen that psfmodels has blurred, so light comes in through all six faces.
The command is told only the optics. A widefield result's scale is arbitrary, so each score is the dB gained
after the best linear fit to the truth.
"""

import argparse
import functools
import itertools
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psfmodels
import tifffile
from scipy import ndimage, signal

SHAPE, MARGIN = (32, 96, 96), (24, 32, 32)
WHOLE = tuple(length + 2 * margin for length, margin in zip(SHAPE, MARGIN))
INSIDE = tuple(slice(margin, -margin) for margin in MARGIN)
OFFSET, READ_NOISE = 100, 1.5
# The kind, and the pixel and the spacing in nanometres. All have an NA of 1.4, and emit at 520 nm.
MICROSCOPES = [("widefield", 65, 200), ("widefield", 110, 300), ("confocal", 50, 130)]
PEAK_PHOTONS = [30, 300, 10000]


def specimen(kind: str, random: np.random.Generator) -> np.ndarray:
    def texture(width: float) -> np.ndarray:
        field = ndimage.gaussian_filter(random.normal(size=WHOLE), (width / 2, width, width))
        return field / field.std()

    points = np.zeros(WHOLE)
    if kind == "beads":
        points[tuple(random.integers(length, size=300) for length in WHOLE)] = random.uniform(0.3, 1, 300)
    elif kind == "filaments":
        for _ in range(40):
            turns = ndimage.gaussian_filter1d(random.normal(size=(3, 600)), 60)
            steps = 0.4 * turns / np.linalg.norm(turns, axis=0) * [[0.3], [1], [1]]
            path = random.uniform(size=(3, 1)) * np.c_[list(WHOLE)] + steps.cumsum(1)
            np.add.at(points, tuple(path.astype(int) % np.c_[list(WHOLE)]), random.uniform(0.3, 1))
    elif kind == "nucleus":
        z, y, x = (np.arange(length) - length / 2 for length in WHOLE)
        inside = (z[:, None, None] / 10) ** 2 + (y[:, None] / 34) ** 2 + (x / 28) ** 2 < 1
        points = inside * np.exp(0.5 * texture(2.5))
    else:
        points = np.exp(0.4 * texture(3)) + 3 * np.exp(-((texture(12) / 0.12) ** 2))
    return ndimage.gaussian_filter(points, (0.5, 1, 1))


@functools.cache
def psf(kind: str, pixel: int, spacing: int) -> np.ndarray:
    optics = {"nx": 129, "dxy": pixel / 1e3, "dz": spacing / 1e3, "NA": 1.4, "ns": 1.518, "ni": 1.518, "ni0": 1.518}
    if kind == "confocal":
        taps = psfmodels.confocal_psf(79, ex_wvl=0.484, em_wvl=0.52, pinhole_au=1, **optics)
    else:
        taps = psfmodels.make_psf(79, wvl=0.52, **optics)
    return taps / taps.sum()


def cases(seed: int) -> Iterator[tuple[str, list[str], np.ndarray, np.ndarray]]:
    """Each one's name, the command's flags, the stack and its truth."""
    random = np.random.default_rng(seed)
    for (kind, pixel, spacing), scene in itertools.product(MICROSCOPES, ["beads", "filaments", "nucleus", "tissue"]):
        truth = specimen(scene, random)
        light = signal.fftconvolve(truth, psf(kind, pixel, spacing), "same")[INSIDE].clip(0)
        for photons in PEAK_PHOTONS:
            stack = random.poisson(photons * light / light.max()) + random.normal(OFFSET, READ_NOISE, SHAPE)
            flags = ["--psf", f"{kind}:1.4,520", "--voxel", f"{pixel},{spacing}"]
            yield f"{kind} {pixel} {scene} {photons}", flags, stack.round().astype(np.uint16), truth[INSIDE]


def gain(result: np.ndarray, stack: np.ndarray, truth: np.ndarray) -> float:
    before, after = (1 - np.corrcoef(volume.ravel(), truth.ravel())[0, 1] ** 2 for volume in (stack, result))
    return 10 * np.log10(before / after)


def restore(unsmear: str, stack: np.ndarray, flags: list[str]) -> tuple[np.ndarray, dict]:
    with tempfile.TemporaryDirectory() as folder:
        blurred, sharp = Path(folder, "in.tif"), Path(folder, "out.tif")
        tifffile.imwrite(blurred, stack, photometric="minisblack")
        command = [unsmear, "restore", blurred, "-o", sharp, "--depth", "float", "--json", *flags]
        report = subprocess.run(command, check=True, capture_output=True).stdout
        return tifffile.imread(sharp), json.loads(report)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--unsmear", default="unsmear", help="the command to run")
    args, more = parser.parse_known_args()
    gains, fluxes = [], []
    for name, flags, stack, truth in cases(args.seed):
        result, report = restore(args.unsmear, stack, flags + more)
        gains.append(gain(result, stack, truth))
        fluxes.append(100 * ((result.mean(dtype=float) - OFFSET) / (stack.mean() - OFFSET) - 1))
        print(f"{name:32} {gains[-1]:5.2f} dB, flux {fluxes[-1]:+.1f}%, {report['iterations']} iterations", flush=True)
    print(f"mean {np.mean(gains):.2f} dB, least {min(gains):.2f}; flux within {np.abs(fluxes).max():.1f}%")


if __name__ == "__main__":
    main()
