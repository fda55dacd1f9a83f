"""Scores a PSF that varies over simulated photos: varying.py UNSMEAR PHOTOS [--each 6].

Each frame is four photos. Figures are dB gained: by the default, by one PSF that is found, by the true mean PSF, and by
the true grid. A portrait and a pan have a sharp subject on a blurred ground, and should be left alone. In a portrait
that has just missed its focus, the ground should stay blurred.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from everyday import Array, Dice, blur, camera, encoded, lens, linear, psnr, shifted_psnr, trail

SHAPE = (640, 960)
REACH, CELLS = 15, 12
KINDS = ("even", "lens", "fringed", "turning", "steady", "portrait", "pan", "missed")
SHAKEN = ("turning", "steady")


def frame(dice: Dice, photos: Path) -> Array:
    def photo(path: Path) -> Array:
        picture = np.asarray(Image.open(path).convert("RGB")) / 255
        return (picture if picture.shape[0] < picture.shape[1] else np.rot90(picture))[:320, :480]

    a, b, c, d = map(photo, dice.choice(sorted(photos.glob("*.jpg")), 4, replace=False))
    return linear(np.vstack([np.hstack([a, b]), np.hstack([c, d])]))


def warped(plane: Array, matrix: Array, shift: Array) -> Array:
    middle = (np.array(plane.shape) - 1) / 2
    return ndimage.affine_transform(plane, matrix, middle - matrix @ middle + shift, order=1, mode="reflect")


def through_lens(light: Array, middle: float, corner: float, fringe: float) -> Array:
    """A Gaussian whose width grows with the square of the radius, on red and blue at other scales than green."""
    rows, columns = np.indices(SHAPE) - (np.array(SHAPE)[:, None, None] - 1) / 2
    radius = np.hypot(rows, columns)
    level = 8 * (radius / radius.max()) ** 2
    scaled = np.dstack([warped(light[..., c], np.eye(2) * (1 + (c - 1) * fringe / radius.max()), np.zeros(2)) for c in range(3)])
    parts = (
        ndimage.gaussian_filter(scaled * (1 - np.abs(level - step)).clip(0)[..., None], (sigma, sigma, 0))
        for step, sigma in enumerate(np.linspace(middle, corner, 9))
    )
    return np.sum(list(parts), 0)


def turning(light: Array, path: Array) -> Array:
    """Each step of the path is a shift and an angle."""

    def pose(step: Array) -> Array:
        turn = np.array([[np.cos(step[2]), -np.sin(step[2])], [np.sin(step[2]), np.cos(step[2])]])
        return np.dstack([warped(light[..., c], turn, step[:2]) for c in range(3)])

    return np.mean([pose(step) for step in path], 0)


def blurred_pair(dice: Dice, kind: str, light: Array) -> tuple[Array, Array]:
    """The blurred light, and the grid of PSFs."""
    points = np.zeros_like(light)
    rows, columns = (((np.arange(CELLS) + 0.5) * length / CELLS).astype(int) for length in SHAPE)
    points[np.ix_(rows, columns)] = 1
    if kind in SHAKEN:
        path = ndimage.gaussian_filter1d(np.cumsum(dice.normal(size=(24, 3)), 0), 2.5, axis=0)
        path = (path - path.mean(0)) / np.ptp(path, axis=0) * [*dice.uniform(3, 8, 2), dice.uniform(6, 12) / 576]
        path *= [1, 1, 1] if kind == "turning" else [2, 2, 0]
        image, points = (turning(x, path) for x in (light, points))
    else:
        middle = dice.uniform(1, 2) if kind == "even" else dice.uniform(0.6, 1.1)
        corner = middle if kind == "even" else dice.uniform(2, 3)
        fringe = dice.uniform(0.8, 2) if kind == "fringed" else 0
        image, points = (through_lens(x, middle, corner, fringe) for x in (light, points))
    grid = np.array([[points[y - REACH : y + REACH + 1, x - REACH : x + REACH + 1] for x in columns] for y in rows])
    return image, (grid if kind == "fringed" else grid[..., 1]).astype("float32")


def with_subject(dice: Dice, kind: str, light: Array) -> Array:
    offsets = np.indices(SHAPE) / np.array(SHAPE)[:, None, None] - dice.uniform(0.3, 0.7, (2, 1, 1))
    cover = ndimage.gaussian_filter((np.hypot(*offsets) < dice.uniform(0.15, 0.4)) * 1.0, 0.8)[..., None]
    psf = trail(dice, dice.uniform(9, 21), 0) if kind == "pan" else lens(dice.uniform(3, 8), 0.5)
    return cover * light + (1 - cover) * blur(light, psf)


def gains(tool: str, kind: str, dice: Dice, photos: Path, folder: Path) -> list[float]:
    light = frame(dice, photos)
    if kind in ("portrait", "pan", "missed"):
        light = with_subject(dice, kind, light)
        image, grid = blur(light, lens(dice.uniform(1, 2.5), 0.6)) if kind == "missed" else light, None
    else:
        image, grid = blurred_pair(dice, kind, light)
    source, result = folder / "in.jpg", folder / "out.png"
    observed = camera(dice, image, dice.uniform(3000, 20000))
    Image.fromarray((255 * observed.clip(0, 1)).round().astype("uint8")).save(source, quality=95, subsampling=0)

    def score(path: Path) -> float:
        return (shifted_psnr if kind in SHAKEN else psnr)(np.asarray(Image.open(path)) / 255, encoded(light))

    def gain(psf: object) -> float:
        subprocess.run([tool, "restore", source, "--psf", str(psf), "-o", result], check=True, capture_output=True)
        return score(result) - score(source)

    if grid is None:
        return [gain("auto")]
    np.save(folder / "grid.npy", grid)
    np.save(folder / "mean.npy", grid.mean((0, 1, 4)[: grid.ndim - 2]))
    return [gain(psf) for psf in ("auto", "blind", folder / "mean.npy", folder / "grid.npy")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool")
    parser.add_argument("photos", type=Path)
    parser.add_argument("--each", type=int, default=6)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for kind in args.kinds:
            dice = np.random.default_rng(KINDS.index(kind))
            rows = np.array([gains(args.tool, kind, dice, args.photos, Path(folder)) for _ in range(args.each)])
            print(kind, "mean", rows.mean(0).round(2), "least", rows.min(0).round(2), flush=True)


if __name__ == "__main__":
    main()
