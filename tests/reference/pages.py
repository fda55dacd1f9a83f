"""Draws pages and signs in real typefaces, to train on beside photos.

    python pages.py FOLDER FONT... [--count 150]

Leave out Pillow's own typeface, on which everyday.py scores.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

SIDE = 400
SYMBOLS = list("eeeetttaaaooiinnsshhrrdlcumwfgypbvkjxqzETASMRNCDH0123456789.,-" + " " * 12)


def page(dice: np.random.Generator, fonts: list[Path]) -> Image.Image:
    # Half are drawn large and then reduced, as a camera's pixels would gather them.
    zoom = int(dice.choice([1, 3]))
    size = int(zoom * np.exp(dice.uniform(np.log(10), np.log(48))))
    font = ImageFont.truetype(fonts[dice.integers(len(fonts))], size)
    pale = dice.uniform(150, 255) * (1 - dice.uniform(0, 0.3) * dice.random(3))
    dark = dice.uniform(0, 70) + dice.uniform(0, 40) * dice.random(3)
    colours = (pale, dark) if dice.random() < 0.8 else (dark, pale)
    paper, ink = (tuple(colour.astype(int)) for colour in colours)

    sheet = Image.new("RGB", (2 * zoom * SIDE,) * 2, paper)
    for top in range(0, sheet.height, int(size * dice.uniform(1.1, 1.9))):
        line = "".join(dice.choice(SYMBOLS, 3 * sheet.width // size))
        ImageDraw.Draw(sheet).text((0, top), line, ink, font)
    degrees = dice.uniform(-6, 6) if dice.random() < 0.8 else dice.uniform(-45, 45)
    sheet = sheet.rotate(degrees, Image.Resampling.BICUBIC).reduce(zoom)
    return sheet.crop((SIDE // 2, SIDE // 2, 3 * SIDE // 2, 3 * SIDE // 2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("fonts", type=Path, nargs="+")
    parser.add_argument("--count", type=int, default=150)
    args = parser.parse_args()
    args.folder.mkdir(exist_ok=True)
    for index in range(args.count):
        page(np.random.default_rng(index), args.fonts).save(args.folder / f"page{index}.png")
