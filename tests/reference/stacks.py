"""Sets 3-D restoring beside scikit-image, RedLionfish and psfmodels: stacks.py BARS_FOLDER STACKS_FOLDER.

The first folder has EPFL's Bars as flowdec reduced it, and the second cideconvolve's simulated filaments.
Each peer gets its best number of iterations, chosen by the truth, and every core for its FFTs.
"""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psfmodels
import RedLionfishDeconv
import scipy.fft
import tifffile
from skimage import restoration

from compare import print_header, print_row, timed

PEERS: dict[str, Callable[[np.ndarray, np.ndarray, int], np.ndarray]] = {
    "scikit-image": lambda stack, psf, count: restoration.richardson_lucy(stack, psf, count, clip=False),
    "RedLionfish": lambda stack, psf, count: RedLionfishDeconv.doRLDeconvolutionFromNpArrays(stack, psf, niter=count, method="cpu"),
}


def psnr(result: np.ndarray, truth: np.ndarray) -> float:
    return 10 * np.log10(np.ptp(truth) ** 2 / np.mean((result.astype(float) - truth) ** 2))


def row(name: str, result: np.ndarray, stack: np.ndarray, truth: np.ndarray, *more: object) -> None:
    correlation = np.corrcoef(result.ravel(), truth.ravel())[0, 1]
    flux = 100 * (result.sum(dtype=float) / stack.sum(dtype=float) - 1)
    print_row(name, f"{psnr(result, truth):.2f}", f"{correlation:.2f}", f"{flux:+.1f}", *more)


def run_peer(name: str, stack: np.ndarray, psf: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    start = time.perf_counter()
    with scipy.fft.set_workers(os.cpu_count()):
        return PEERS[name](stack, psf, count), time.perf_counter() - start


def best_of_peer(name: str, stack: np.ndarray, psf: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, int, float]:
    """Doubles the iterations until that loses."""
    count, (best, seconds) = 5, run_peer(name, stack, psf, 5)
    while psnr((more := run_peer(name, stack, psf, 2 * count))[0], truth) > psnr(best, truth):
        count, (best, seconds) = 2 * count, more
    return best, count, seconds


def own(unsmear: str, *words: object) -> tuple[np.ndarray, float, float]:
    """The result of the whole command, its seconds and its peak MiB."""
    with tempfile.TemporaryDirectory() as folder:
        seconds, peak = timed(unsmear, "restore", *words, "-o", Path(folder, "out.tif"))
        return tifffile.imread(Path(folder, "out.tif")), seconds, peak


def compare(unsmear: str, words: list, psf_file: Path, truth: np.ndarray) -> None:
    stack, psf = (tifffile.imread(path).astype(np.float32) for path in (words[0], psf_file))
    psf /= psf.sum()
    print_header(words[0].name, "PSNR", "Correlation", "Flux, %", "Iterations", "s", "Peak MiB")
    row("Input", stack, stack, truth)
    best = (-np.inf, "", 0)
    for name in PEERS:
        result, count, seconds = best_of_peer(name, stack, psf, truth)
        row(name, result, stack, truth, count, f"{seconds:.1f}")
        best = max(best, (psnr(result, truth), name, count))
    result, seconds, peak = own(unsmear, *words)
    row("The default", result, stack, truth, "", f"{seconds:.1f}", f"{peak:.0f}")
    for count in range(8, 65, 4):
        result, seconds, peak = own(unsmear, *words, "--iterations", count)
        if psnr(result, truth) >= best[0]:
            row("To the better peer's PSNR", result, stack, truth, count, f"{seconds:.1f}", f"{peak:.0f}")
            break
    if stack.size > 1 << 20:
        tenfold(unsmear, np.tile(stack, (1, 2, 5)), np.tile(truth, (1, 2, 5)), psf, (best[1], best[2], count))


def tenfold(unsmear: str, stack: np.ndarray, truth: np.ndarray, psf: np.ndarray, counts: tuple[str, int, int]) -> None:
    """The peer's time is worked out from that of a few iterations."""
    peer, peers_count, own_count = counts
    few, more = (run_peer(peer, stack, psf, count)[1] for count in (1, 5))
    print_row(f"{peer}, ten times the voxels", "", "", "", peers_count, f"{few + (more - few) / 4 * (peers_count - 1):.0f}")
    with tempfile.TemporaryDirectory() as folder:
        tifffile.imwrite(Path(folder, "in.tif"), stack.astype(np.uint16))
        flags = ["--psf", "widefield:1.4,520", "--voxel", "40,100", "--iterations", own_count]
        result, seconds, peak = own(unsmear, Path(folder, "in.tif"), *flags)
    row("Ours, the same", result, stack, truth, own_count, f"{seconds:.1f}", f"{peak:.0f}")


def compare_psfs() -> None:
    import unsmear  # The other tables need only the command.

    print_header("Optics", "Voxel", "Correlation with psfmodels")
    for kind, aperture, index, specimen, voxel in [
        ("widefield", 1.4, 1.518, 1.518, (40, 100)),
        ("widefield", 1.45, 1.512, 1.512, (130, 300)),
        ("widefield", 1.2, 1.333, 1.333, (100, 250)),
        ("widefield", 0.75, 1.0, 1.0, (320, 1000)),
        ("widefield", 1.3, 1.518, 1.4, (65, 150)),
        ("confocal", 1.4, 1.518, 1.518, (40, 125)),
        ("confocal", 0.8, 1.0, 1.0, (120, 400)),
    ]:
        spec = f"{kind}:{aperture},520,{index},{specimen}"
        taps = unsmear.microscope_psf(spec, voxel, (32, 25, 25)).taps
        distance = 16 * voxel[1] / 1e3 * (specimen != index)
        optics = {"NA": aperture, "ni": index, "ni0": index, "ns": specimen, "pz": distance}
        grid = {"nx": taps.shape[2], "dxy": voxel[0] / 1e3}
        spacing = voxel[1] / 1e3
        # An aberration moves psfmodels' focus and not ours, so its planes are tried at each offset.
        offsets = np.arange(0, 1.3 * distance + 1e-3, spacing / 4)
        correlations = []
        for offset in offsets:
            planes = offset + (np.arange(len(taps)) - len(taps) // 2) * spacing
            if kind == "confocal":
                theirs = psfmodels.confocal_psf(len(taps), dz=spacing, ex_wvl=0.93 * 0.52, em_wvl=0.52, **optics, **grid)
            else:
                theirs = psfmodels.make_psf(planes, wvl=0.52, **optics, **grid)
            correlations += [np.corrcoef(taps.ravel(), way.ravel())[0, 1] for way in (theirs, theirs[::-1])]
        print_row(spec, json.dumps(voxel), f"{max(correlations):.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bars", type=Path)
    parser.add_argument("stacks", type=Path)
    parser.add_argument("--tables", nargs="+", choices=["bars", "filaments", "psfs"], default=["bars", "filaments", "psfs"])
    parser.add_argument("--unsmear", default="unsmear", help="the command to run")
    args = parser.parse_args()
    if "bars" in args.tables:
        stack, psf, truth = (args.bars / f"bars_{name}.tif" for name in ("stack", "psf", "truth"))
        scene = tifffile.imread(truth)
        compare(args.unsmear, [stack, "--psf", psf], psf, scene * tifffile.imread(stack).sum() / scene.sum())
    if "filaments" in args.tables:
        # The simulator's gain and offset.
        scene = 1649 * tifffile.imread(args.stacks / "synthetic_widefield_truth.ome.tiff") + 32.9
        compare(args.unsmear, [args.stacks / "synthetic_widefield.ome.tiff"], args.stacks / "synthetic_widefield_psf.tif", scene)
    if "psfs" in args.tables:
        compare_psfs()


if __name__ == "__main__":
    main()
