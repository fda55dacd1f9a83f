"""Times unsmear beside its peers in one run, and prints the table: compare.py [--sizes 256 2048].

The peer is PyTorch's best form on the same device; see bench.py. scikit-image runs on the CPU.
"""

import argparse
import json
import subprocess

import numpy as np
import skimage
import torch
from skimage import restoration

from bench import METHODS, forms, milliseconds
from models import MODELS
from peers import RICHARDSON_LUCY_ITERATIONS
from train import step_time


def scikit_image(method: str, size: int) -> str:
    planes, psf = np.random.default_rng(0).random((3, size, size), np.float32), np.full((25, 25), 1 / 625, np.float32)
    call = {
        "wiener": lambda plane: restoration.wiener(plane, psf, 0.01),
        "richardson-lucy": lambda plane: restoration.richardson_lucy(plane, psf, RICHARDSON_LUCY_ITERATIONS),
    }.get(method)
    return f"{milliseconds(lambda: [call(plane) for plane in planes], 1):.1f}" if call else ""


def main() -> None:
    gpu = torch.cuda.is_available()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[256, 2048] if gpu else [256])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--unsmear", default="unsmear", help="the command to run")
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True

    def ours(*flags: str) -> dict:
        return json.loads(subprocess.run([args.unsmear, *flags, "--json"], check=True, stdout=subprocess.PIPE).stdout.splitlines()[0])

    def row(job: str, own: dict, peer: float, other: str = "") -> None:
        cells = [job, f"{own['milliseconds']:.1f}", f"{peer:.1f}", f"{peer / own['milliseconds']:.2f}", other, own["dispatches"]]
        cells += [f"{own['bytes_moved'] / 1e6:.0f}", f"{own['flops'] / 1e9:.1f}", f"{own['peak_memory'] / 1e6:.0f}"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)

    adapter, device = ours("adapters"), torch.cuda.get_device_name() if gpu else "the CPU"
    print(f"{adapter['name']}, {adapter['driver']}; PyTorch {torch.__version__} on {device}; scikit-image {skimage.__version__}\n")
    print("| | ms | PyTorch, ms | Times as fast | scikit-image, ms | Dispatches | MB moved | GFLOP | Peak MB |\n" + "| --- " * 9 + "|")
    for method in args.methods:
        for size in args.sizes:
            torch.compiler.reset()
            best = min(milliseconds(run, 5) for run in forms(method, size).values())
            own = ours("bench", "--method", method, "--sizes", str(size), "--memory", "16GiB")
            row(f"`{method}`, {size}²", own, best, scikit_image(method, size))
    for method in (method for method in args.methods if method in MODELS):
        own = ours("bench", "--train", "--method", method)
        row(f"training `{method}`, {own['batch']} of {own['size']}²", own, step_time(method, own["batch"], own["size"], 5))


if __name__ == "__main__":
    main()
