"""Times unsmear beside its peers in one run, and prints the tables: compare.py [--sizes 256 2048].

The peer is PyTorch's best form on the same device; see bench.py. scikit-image runs on the CPU.
With no GPU, what would take many minutes is left out.
"""

import argparse
import functools
import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import skimage
import torch
from PIL import Image
from skimage import restoration

from bench import METHODS, forms, milliseconds
from models import ASSETS, MODELS
from peers import RICHARDSON_LUCY_ITERATIONS
from train import step_time

GPU = torch.cuda.is_available()
Bench = Callable[..., dict]


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def scikit_image(method: str, size: int) -> str:
    planes, psf = np.random.default_rng(0).random((3, size, size), np.float32), np.full((25, 25), 1 / 625, np.float32)
    call = {
        "wiener": lambda plane: restoration.wiener(plane, psf, 0.01),
        "richardson-lucy": lambda plane: restoration.richardson_lucy(plane, psf, RICHARDSON_LUCY_ITERATIONS),
    }.get(method)
    return f"{milliseconds(lambda: [call(plane) for plane in planes], 1):.1f}" if call else ""


def peak_bytes(run: Callable[[], object]) -> int:
    """The most that PyTorch's tensors take at once, beyond the inputs and weights."""
    with torch.profiler.profile(profile_memory=True) as profile:
        run()
    events = sorted(profile.events(), key=lambda event: event.time_range.start)
    changes = (event.self_device_memory_usage if GPU else event.self_cpu_memory_usage for event in events)
    return max(itertools.accumulate(changes))


def methods(bench: Bench, names: list[str], sizes: list[int]) -> None:
    def row(job: str, own: dict, peer: float, other: str = "", peak: str = "") -> None:
        times = [f"{own['milliseconds']:.1f}", f"{peer:.1f}", f"{peer / own['milliseconds']:.2f}", other]
        counts = [own["dispatches"], f"{own['bytes_moved'] / 1e6:.0f}", f"{own['flops'] / 1e9:.1f}"]
        print_row(job, *times, *counts, f"{own['peak_memory'] / 1e6:.0f}", peak)

    times = ["ms", "PyTorch, ms", "Times as fast", "scikit-image, ms"]
    print_header("", *times, "Dispatches", "MB moved", "GFLOP", "Peak MB", "PyTorch's")
    for method, size in itertools.product(names, sizes):
        torch.compiler.reset()
        runs = forms(method, size)
        best, peak = min(milliseconds(run, 5) for run in runs.values()), peak_bytes(runs["eager"])
        own = bench("--method", method, "--sizes", size, "--memory", "16GiB")
        row(f"`{method}`, {size}²", own, best, scikit_image(method, size), f"{peak / 1e6:.0f}")
    for method in (method for method in names if method in MODELS):
        own = bench("--train", "--method", method)
        row(f"training `{method}`, {own['batch']} of {own['size']}²", own, step_time(method, own["batch"], own["size"], 5))


def whole_jobs(bench: Bench, unsmear: str) -> None:
    def timed(*words: object) -> float:
        return milliseconds(lambda: subprocess.run(list(map(str, words)), check=True, capture_output=True), 1)

    print_header("`unified`", "ms", "A PyTorch script, ms")
    psf, script = ASSETS / "kernels/levin4.npy", Path(__file__).with_name("script.py")
    with tempfile.TemporaryDirectory() as folder:
        photo, out = Path(folder, "in.jpg"), Path(folder, "out.jpg")
        for width, height in [(300, 300), (512, 512), (6000, 4000)][: 3 if GPU else 2]:
            Image.open(ASSETS / "samples/coffee.png").convert("RGB").resize((width, height)).save(photo, quality=95)
            own, peer = timed(unsmear, "restore", photo, "--psf", psf, "-o", out), timed(sys.executable, script, photo, psf, out)
            print_row(f"the whole command, {width}x{height}", f"{own:.0f}", f"{peer:.0f}")
    for job, flags in {"1920x1080 on the device": ["1920x1080"], "24 MP from host to host": ["6000x4000", "--host"]}.items():
        if GPU:
            print_row(job, f"{bench('--method', 'unified', '--boundary', 'open', '--sizes', *flags)['milliseconds']:.1f}", "")


def cliffs(bench: Bench, names: list[str]) -> None:
    """The cost of a pixel with open borders, over that at the nearest tuned size: time on a GPU, else FLOPs."""

    def cost(method: str, size: str, psf: int) -> float:
        flags = ["--boundary", "open", "--psf-side", psf, "--repeats", 3 if GPU else 0]
        own = bench("--method", method, "--sizes", size, *flags)
        return own["milliseconds" if GPU else "flops"] / own["size"] / own["height"]

    cases = [("97x61", 3), ("97x61", 63), *itertools.product(["1021", "6000x4000"], [3, 63, 201])]
    print_header("", *(f"{size}, PSF {psf}" for size, psf in cases))
    for method in names:
        small, large = (cost(method, size, 25) for size in ("256", "2048"))
        print_row(f"`{method}`", *(f"{cost(method, size, psf) / (small if size == '97x61' else large):.2f}" for size, psf in cases))


def main() -> None:
    tables = ["methods", "jobs", "cliffs"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[256, 2048] if GPU else [256])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--unsmear", default="unsmear", help="the command to run")
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True

    def ours(*words: object) -> dict:
        output = subprocess.run([args.unsmear, *map(str, words), "--json"], check=True, stdout=subprocess.PIPE).stdout
        return json.loads(output.splitlines()[0])

    adapter, device = ours("adapters"), torch.cuda.get_device_name() if GPU else "the CPU"
    print(f"{adapter['name']}, {adapter['driver']}; PyTorch {torch.__version__} on {device}; scikit-image {skimage.__version__}")
    bench = functools.partial(ours, "bench")
    if "methods" in args.tables:
        methods(bench, args.methods, args.sizes)
    if "jobs" in args.tables:
        whole_jobs(bench, args.unsmear)
    if "cliffs" in args.tables:
        cliffs(bench, args.methods)


if __name__ == "__main__":
    main()
