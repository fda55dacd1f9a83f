"""What an estimated PSF loses against the true one on night scenes: night.py FOLDER [--limit N].

Each photo's centre is brightened by 1.2, shaken, clipped, given noise of up to 1% and rounded to 8
bits. Results are scored in grey, at their best shift.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import signal

from shakes import aligned_psnr, load

KERNELS = Path(__file__).resolve().parents[2] / "assets/kernels"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--limit", type=int, default=8)
    parser.add_argument("--unsmear", default="unsmear", help="the command to run")
    args = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        blurred, restored = Path(folder, "blurred.png"), Path(folder, "restored.png")
        for index, path in enumerate(sorted(args.folder.iterdir())[: args.limit]):
            photo, psf = np.asarray(Image.open(path).convert("RGB")) / 255, KERNELS / f"levin{index % 8 + 1}.npy"
            top, left = (np.array(photo.shape[:2]) - 332) // 2
            scene = 1.2 * photo[top : top + 332, left : left + 332]
            light = signal.fftconvolve(scene, np.load(psf)[..., None], "same")[16:-16, 16:-16]
            light += 0.0025 * (index % 4 + 1) * np.random.default_rng(index).normal(size=light.shape)
            Image.fromarray((255 * light.clip(0, 1)).round().astype(np.uint8)).save(blurred)
            truth = scene[16:-16, 16:-16].clip(0, 1) @ [0.299, 0.587, 0.114]
            rows.append([aligned_psnr(load(blurred), truth)])
            for flags in ([], ["--psf", psf, "--psf-as-is"], ["--psf", psf, "--psf-as-is", "--fidelity", "exact"]):
                subprocess.run([args.unsmear, "restore", blurred, "-o", restored, *flags], check=True, capture_output=True)
                rows[-1].append(aligned_psnr(load(restored), truth))
            print(path.name, *np.round(rows[-1], 2), flush=True)
    print("input {:.2f}, estimated {:.2f}, true {:.2f}, true and taken as exact {:.2f} dB".format(*np.mean(rows, 0)))


if __name__ == "__main__":
    main()
