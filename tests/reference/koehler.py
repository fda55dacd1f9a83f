"""Scores `unsmear restore` on Köhler et al.'s shakes, beside Wen et al.'s results: koehler.py FOLDER.

FOLDER holds SCENE_kK_blurred.png, SCENE_sharp.jpg and one_frame_scores.csv. Each picture is scored in RGB
against the one sharp frame, at its best gain and whole-pixel shift, with a border left out.
"""

import argparse
import csv
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import signal

BORDER = 15
# The sharp frame is one pose of a shake of up to 140 pixels, so a result can lie far from it.
MOST_SHIFT = 70
# The trajectories of the files that have none in their names.
UNNAMED = {"church": 1, "clock": 2, "backyard": 6, "roof": 7}


def load(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path).convert("RGB")) / 255


def aligned_psnr(image: np.ndarray, truth: np.ndarray) -> float:
    inside = truth[BORDER:-BORDER, BORDER:-BORDER]
    image = np.pad(image, [(MOST_SHIFT - BORDER,) * 2] * 2 + [(0, 0)], "edge")
    products = signal.correlate(image, inside, "valid", "fft")
    energies = signal.correlate(image**2, np.ones_like(inside), "valid", "fft")
    error = np.sum(inside**2) - np.max(products**2 / energies)
    return float(-10 * np.log10(error / inside.size))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--unsmear", default="unsmear", help="the command to run")
    args = parser.parse_args()
    gains = []
    with open(args.folder / "one_frame_scores.csv", newline="") as table, tempfile.TemporaryDirectory() as out:
        for row in csv.DictReader(table):
            scene, trajectory = row["scene"], int(row["trajectory"])
            name = f"{scene}_blurred.png" if UNNAMED[scene] == trajectory else f"{scene}_k{trajectory}_blurred.png"
            if not (args.folder / name).exists():
                continue
            subprocess.run([args.unsmear, "restore", args.folder / name, "-o", Path(out, name)], check=True, capture_output=True)
            truth = load(args.folder / f"{scene}_sharp.jpg")
            before, after = (aligned_psnr(load(Path(folder, name)), truth) for folder in (args.folder, out))
            gains.append((after - before, float(row["pmp_db"]) - float(row["blurred_db"])))
            print("{} {}: from {:.2f} dB we gain {:.2f}, and Wen et al. {:.2f}".format(scene, trajectory, before, *gains[-1]), flush=True)
    print("mean: we gain {:.2f}, and Wen et al. {:.2f}".format(*np.mean(gains, 0)))


if __name__ == "__main__":
    main()
