"""Scores RAW files beside what raw developers do: mosaics.py UNSMEAR PHOTOS [--each 12].

Photos are blurred by a lens, get a sensor's noise, and are saved as a mosaic in a DNG. LibRaw reads every result.
The peer is its AHD and then Richardson-Lucy, whose Gaussian and iterations are tuned on each picture against its truth.
Figures are PSNR after sRGB's curve: demosaiced, the peer, ours with no PSF, and ours with the true one.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import rawpy
import tifffile
from PIL import Image
from scipy import ndimage

from everyday import Array, Dice, blur, encoded, lens, linear

BLACK, WHITE, BORDER = 512, 16383, 12
NEUTRAL = np.array([0.5, 1, 0.65])
FROM_XYZ = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.204, 1.057]])


def save(path: Path, light: Array, dice: Dice) -> None:
    rows, columns = np.indices(light.shape[:2])
    mosaic = (light * NEUTRAL)[rows, columns, rows % 2 + columns % 2]
    photons = np.exp(dice.uniform(np.log(1500), np.log(40000)))
    noisy = (dice.poisson(mosaic.clip(0) * photons) + dice.normal(0, 2.5, mosaic.shape)) / photons

    def fractions(tag: int, kind: str, values: Array) -> tuple:
        return (tag, kind, values.size, [part for value in values.flat for part in (round(1e4 * value), 10000)])

    tags = [(271, "s", 0, "Simulated"), (272, "s", 0, "Camera"), (33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    tags += [(50706, "B", 4, (1, 4, 0, 0)), (50714, "H", 1, BLACK), (50717, "H", 1, WHITE), (50778, "H", 1, 21)]
    tags += [fractions(50721, "2i", NEUTRAL[:, None] * FROM_XYZ), fractions(50728, "2I", NEUTRAL)]
    levels = (BLACK + noisy * (WHITE - BLACK)).round().clip(0, WHITE).astype("uint16")
    tifffile.imwrite(path, levels, photometric="cfa", extratags=tags, metadata=None)


def read(path: Path) -> Array:
    with rawpy.imread(str(path)) as raw:
        plain = {"gamma": (1, 1), "no_auto_bright": True, "output_bps": 16, "adjust_maximum_thr": 0}
        return raw.postprocess(use_camera_wb=True, output_color=rawpy.ColorSpace.raw, **plain) / 65535


def scores(tool: str, photo: Path, dice: Dice, folder: Path) -> list[float]:
    truth = 0.8 * linear(np.asarray(Image.open(photo).convert("RGB"))[:320, :320] / 255)
    psf = lens(dice.uniform(0, 2), dice.uniform(0.6, 1.2))
    source, result = folder / "in.dng", folder / "out.dng"
    save(source, blur(truth, psf), dice)
    np.save(folder / "psf.npy", psf.astype("float32"))

    def score(light: Array) -> float:
        return float(-10 * np.log10(np.mean((encoded(light) - encoded(truth))[BORDER:-BORDER, BORDER:-BORDER] ** 2)))

    def richardson_lucy(observed: Array, sigma: float) -> float:
        estimate, best = observed, 0.0
        for _ in range(30):
            ratio = observed / ndimage.gaussian_filter(estimate, (sigma, sigma, 0))
            estimate = estimate * ndimage.gaussian_filter(ratio, (sigma, sigma, 0))
            best = max(best, score(estimate))
        return best

    def ours(psf: object) -> float:
        subprocess.run([tool, "restore", source, "--psf", str(psf), "-o", result], check=True, capture_output=True)
        return score(read(result))

    plain = read(source)
    peer = max(richardson_lucy(plain.astype("float32") + 1e-5, sigma) for sigma in np.arange(0.7, 2, 0.15))
    return [score(plain), peer, ours("auto"), ours(folder / "psf.npy")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool")
    parser.add_argument("photos", type=Path)
    parser.add_argument("--each", type=int, default=12)
    args = parser.parse_args()
    dice = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        rows = np.array([scores(args.tool, photo, dice, Path(folder)) for photo in sorted(args.photos.glob("*.jpg"))[: args.each]])
    print("mean", rows.mean(0).round(2), "least gain over the peer", (rows[:, 2:] - rows[:, 1:2]).min(0).round(2))


if __name__ == "__main__":
    main()
