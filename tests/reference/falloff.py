"""Scores the default where the focus falls off across a photo: falloff.py UNSMEAR PHOTOS [--count 20].

Each frame is four photos, under a defocus that grows from one side to the other. Figures are the dB gained over
the whole frame, and over its sharpest quarter, which rings if the PSF of a softer part is taken.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from everyday import HARM, Dice, blur, camera, encoded, lens
from varying import SHAPE, frame


def gains(tool: str, dice: Dice, photos: Path, folder: Path) -> list[float]:
    light = frame(dice, photos)
    depth = np.tensordot(dice.normal(size=2), np.indices(SHAPE), 1)
    depth = (depth - depth.min()) / np.ptp(depth)
    radii = np.linspace(dice.uniform(0, 3), dice.uniform(5, 10), 7)
    shares = ((1 - np.abs(6 * depth - step)).clip(0)[..., None] for step in range(7))
    image = sum(blur(light * share, lens(radius, 0.5)) for share, radius in zip(shares, radii))
    source, result = folder / "in.jpg", folder / "out.png"
    observed = camera(dice, image, np.exp(dice.uniform(np.log(500), np.log(12000))))
    Image.fromarray((255 * observed.clip(0, 1)).round().astype("uint8")).save(source, quality=92)
    subprocess.run([tool, "restore", source, "-o", result], check=True, capture_output=True)

    before, after = (((np.asarray(Image.open(path)) / 255 - encoded(light)) ** 2).mean(2) for path in (source, result))
    parts = (depth >= 0, depth < np.quantile(depth, 0.25))
    return [10 * np.log10(before[part].mean() / after[part].mean()) for part in parts]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool")
    parser.add_argument("photos", type=Path)
    parser.add_argument("--count", type=int, default=20)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        dice = (np.random.default_rng(index) for index in range(args.count))
        rows = np.array([gains(args.tool, each, args.photos, Path(folder)) for each in dice])
    for name, column in zip(("whole", "sharpest quarter"), rows.T):
        print(f"{name}: mean {column.mean():.2f}, worst {column.min():.2f}, harmed {(column < -HARM).sum()}")
