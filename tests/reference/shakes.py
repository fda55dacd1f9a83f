"""Scores `unsmear restore` on Levin et al.'s real shakes: shakes.py FOLDER [restore's flags].

FOLDER holds imI_kJ_blurred.png, imI_sharp.png and kJ.npy. The captures are offset from the sharp
pictures, so each is scored at its best sub-pixel shift, with a 15 px border left out.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage, optimize

INSIDE = np.s_[15:-15, 15:-15]


def load(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path).convert("L")) / 255


def aligned_psnr(image: np.ndarray, truth: np.ndarray) -> float:
    def error(shifted: np.ndarray) -> float:
        return float(np.mean((shifted[INSIDE] - truth[INSIDE]) ** 2))

    whole = min(((y, x) for y in range(-12, 13) for x in range(-12, 13)), key=lambda s: error(np.roll(image, s, (0, 1))))
    simplex = np.add(whole, [(0, 0), (0.4, 0), (0, 0.4)])
    options = {"initial_simplex": simplex, "xatol": 0.02, "fatol": 1}
    best = optimize.minimize(lambda s: error(ndimage.shift(image, s)), whole, method="Nelder-Mead", options=options)
    return float(-10 * np.log10(best.fun))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pictures", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--blind", action="store_true", help="give no PSF")
    parser.add_argument("--unsmear", default="unsmear", help="the command to run")
    args, flags = parser.parse_known_args()
    scores: dict[int, list[tuple[float, float]]] = {picture: [] for picture in args.pictures}
    with tempfile.TemporaryDirectory() as out:
        for kernel in range(1, 9):
            captures = [args.folder / f"im{picture}_k{kernel}_blurred.png" for picture in scores]
            psf = [] if args.blind else ["--psf", args.folder / f"k{kernel}.npy"]
            command = [args.unsmear, "restore", *captures, *psf, "-o", out, *flags]
            subprocess.run(command, check=True, capture_output=True)
            for picture, capture in zip(scores, captures):
                truth = load(args.folder / f"im{picture}_sharp.png")
                scores[picture].append((aligned_psnr(load(capture), truth), aligned_psnr(load(out / Path(capture.name)), truth)))
    rows = {f"picture {picture}": pairs for picture, pairs in scores.items()}
    rows["all"] = [pair for pairs in scores.values() for pair in pairs]
    for name, pairs in rows.items():
        print("{}: {:.2f} -> {:.2f} dB, least gain {:.2f}".format(name, *np.mean(pairs, 0), np.diff(pairs).min()))


if __name__ == "__main__":
    main()
