"""Compares the classical methods with scikit-image's on frames with open borders: classical.py FOLDER.

Each photo is blurred by a measured shake or a Gaussian, cut to its 256x256 centre, and given
Gaussian noise. unsmear runs with no setting touched. scikit-image gets every advantage: a frame
padded by its nearest pixels, and for each image the best of several settings.
"""

import argparse
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import signal
from skimage import restoration

KERNELS = Path(__file__).resolve().parents[2] / "assets/kernels"
PAD = 32


def psnr(image: np.ndarray, truth: np.ndarray) -> float:
    return float(-10 * np.log10(np.mean((image.clip(0, 1) - truth) ** 2)))


def centre(image: np.ndarray) -> np.ndarray:
    top, left = ((length - 256) // 2 for length in image.shape)
    return image[top : top + 256, left : left + 256]


def peers(y: np.ndarray, psf: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    def best(restore: Callable[[np.ndarray, float], np.ndarray], settings: list[float], pad: int) -> float:
        padded = np.pad(y, pad, mode="edge")
        return max(psnr(centre(restore(padded, setting)), truth) for setting in settings)

    def wiener(image: np.ndarray, balance: float) -> np.ndarray:
        return np.asarray(restoration.wiener(image, psf, balance))

    def lucy(image: np.ndarray, iterations: float) -> np.ndarray:
        return np.asarray(restoration.richardson_lucy(image.clip(0), psf, int(iterations)))

    balances = [1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0]
    return {
        "skimage wiener, best": best(wiener, balances, 0),
        "skimage wiener, padded, best": best(wiener, balances, PAD),
        "skimage richardson_lucy, default": best(lucy, [50], 0),
        "skimage richardson_lucy, padded, best": best(lucy, [5, 10, 20, 50, 100], PAD),
    }


def ours(unsmear: str, y: np.ndarray, psf: Path, truth: np.ndarray) -> dict[str, float]:
    scores = {}
    with tempfile.TemporaryDirectory() as folder:
        blurred, restored = Path(folder, "blurred.npy"), Path(folder, "restored.npy")
        np.save(blurred, y.astype(np.float32))
        for method in ("wiener", "richardson-lucy", "tv"):
            subprocess.run([unsmear, "restore", blurred, "--psf", psf, "--method", method, "-o", restored], check=True)
            scores[f"unsmear {method}"] = psnr(np.load(restored), truth)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--limit", type=int, default=8)
    parser.add_argument("--unsmear", default="unsmear", help="the command to run")
    args = parser.parse_args()
    random = np.random.default_rng(0)
    for blur, noise in (("shake", 0.002), ("shake", 0.01), ("gauss_a", 0.01)):
        scores = defaultdict(list)
        for index, path in enumerate(sorted(args.folder.glob("*.jpg"))[: args.limit]):
            kernel = KERNELS / (f"levin{index % 8 + 1}.npy" if blur == "shake" else f"{blur}.npy")
            psf, scene = np.load(kernel), np.asarray(Image.open(path).convert("L")) / 255
            truth = centre(scene)
            y = centre(signal.fftconvolve(scene, psf, "same")) + noise * random.normal(size=truth.shape)
            for name, score in ({"input": psnr(y, truth)} | peers(y, psf, truth) | ours(args.unsmear, y, kernel, truth)).items():
                scores[name].append(score)
        print(f"{blur}, noise {noise}:", *(f"  {name}: {np.mean(values):.2f} dB" for name, values in scores.items()), sep="\n")


if __name__ == "__main__":
    main()
