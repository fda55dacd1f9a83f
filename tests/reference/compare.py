"""Times unsmear beside its peers in one run, and prints the tables: compare.py [--sizes 256 2048].

The peer is PyTorch's best form on the same device; see bench.py. scikit-image runs on the CPU.
Other work on the machine changes times from minute to minute, so each side takes turns and gives its best.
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

from bench import METHODS, forms, milliseconds, once
from models import ASSETS, MODELS
from peers import RICHARDSON_LUCY_ITERATIONS
from train import steps

GPU = torch.cuda.is_available()
Bench = Callable[..., dict]
STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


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
    if not call:
        return ""
    return f"{min(once(lambda: [call(plane) for plane in planes]) for _ in range(turns(size))):.1f}"


def turns(size: int) -> int:
    return 5 if GPU or size <= 512 else 1


def peak_bytes(run: Callable[[], object]) -> int:
    """The most that PyTorch's tensors take at once, beyond the inputs and weights."""
    with torch.profiler.profile(profile_memory=True) as profile:
        run()
    events = sorted(profile.events(), key=lambda event: event.time_range.start)
    changes = (event.self_device_memory_usage if GPU else event.self_cpu_memory_usage for event in events)
    return max(itertools.accumulate(changes))


def methods(bench: Bench, names: list[str], sizes: list[int], kinds: list[str] | None) -> None:
    def row(job: str, own: dict, peer: float, form: str, other: str = "", peak: str = "") -> None:
        times = [f"{own['milliseconds']:.1f}", f"{peer:.1f} ({form})", f"{peer / own['milliseconds']:.1f}", other]
        counts = [own["dispatches"], f"{own['bytes_moved'] / 1e6:.0f}", f"{own['flops'] / 1e9:.1f}"]
        print_row(job, *times, *counts, f"{own['peak_memory'] / 1e6:.0f}", peak)

    def race(runs: dict, count: int, repeats: int, *flags: object) -> tuple[dict, float, str]:
        results = []
        for form, run in runs.items():
            # The first call compiles, which leaves the eager form nothing to gain.
            if form != "eager":
                run()
            pairs = [(milliseconds(run, repeats, warm_up=0), bench(*flags, "--repeats", repeats)) for _ in range(count)]
            peers, own = zip(*pairs)
            results.append((min(own, key=lambda own: own["milliseconds"]), min(peers), form))
        return min(results, key=lambda result: result[1])

    times = ["ms", "PyTorch, ms", "Times as fast", "scikit-image, ms"]
    print_header("", *times, "Dispatches", "MB moved", "GFLOP", "Peak MB", "PyTorch's")
    for size, method in itertools.product(sizes, names):
        torch.compiler.reset()
        runs = forms(method, size)
        peak = f"{peak_bytes(runs['eager']) / 1e6:.0f}" if turns(size) > 1 else ""
        runs = {form: run for form, run in runs.items() if not kinds or form in kinds}
        repeats = 5 if turns(size) > 1 or method == "wiener" else 1
        result = race(runs, turns(size), repeats, "--method", method, "--sizes", size, "--memory", "16GiB")
        row(f"`{method}`, {size}²", *result, scikit_image(method, size), peak)
    for method in (method for method in names if method in MODELS and sizes[0] <= 512):
        torch.compiler.reset()
        job = bench("--train", "--method", method, "--repeats", 1)
        result = race(steps(method, job["batch"], job["size"]), 5, 3, "--train", "--method", method)
        row(f"training `{method}`, {job['batch']} of {job['size']}²", *result)


def timed(*words: object) -> tuple[float, float]:
    """The seconds that a program takes, and its peak memory in MiB."""
    # A child of this process would count PyTorch's memory as its own.
    output = subprocess.run([sys.executable, "-S", "-c", STOPWATCH, *map(str, words)], check=True, capture_output=True)
    seconds, kibibytes = map(float, output.stdout.split()[-2:])
    return seconds, kibibytes / 1024


def whole_jobs(bench: Bench, unsmear: str) -> None:
    print_header("The whole command", "s", "µs a pixel", "Peak MiB", "A PyTorch script, s")
    psf, script = ASSETS / "kernels/levin4.npy", Path(__file__).with_name("script.py")
    coffee = Image.open(ASSETS / "samples/coffee.png").convert("RGB")

    def row(job: str, pixels: int, *words: object, peer: str = "") -> None:
        seconds, peak = timed(unsmear, *words)
        print_row(job, f"{seconds:.2f}", f"{1e6 * seconds / pixels:.2f}", f"{peak:.0f}", peer)

    with tempfile.TemporaryDirectory() as folder:
        photo, out = Path(folder, "in.jpg"), Path(folder, "out.jpg")
        for width, height in [(400, 400), (2048, 2048), (6000, 4000)]:
            coffee.resize((width, height)).save(photo, quality=95)
            runs = range(3 if GPU or width == 400 else 0)
            peer = min((timed(sys.executable, script, photo, psf, out)[0] for _ in runs), default=None)
            for method in ["unified", "wiener"][: 2 if width == 2048 else 1]:
                words = ["restore", photo, "--psf", psf, "--method", method, "-o", out]
                row(f"`{method}`, {width}x{height}", width * height, *words, peer=f"{peer:.2f}" if peer else "")
        row("finding the PSF, 6000x4000", 6000 * 4000, "psf", photo, "-o", Path(folder, "psf.npy"))
        row("finding the PSF, 512x512", 512 * 512, "psf", ASSETS / "samples/shaken.jpg", "-o", Path(folder, "psf.npy"))

        small = Path(folder, "small")
        small.mkdir()
        for index in range(1000):
            coffee.crop((index % 500, index % 333, index % 500 + 64, index % 333 + 64)).save(small / f"{index}.jpg", quality=95)
        for method in ["unified", "wiener"]:
            words = ["restore", small, "--psf", psf, "--method", method, "-o", Path(folder, method)]
            row(f"`{method}`, 1000 files of 64x64", 1000 * 64 * 64, *words)
    for job, flags in {"1920x1080 on the device": ["1920x1080"], "24 MP from host to host": ["6000x4000", "--host"]}.items():
        if GPU:
            print_row(job, f"{bench('--method', 'unified', '--boundary', 'open', '--sizes', *flags)['milliseconds'] / 1e3:.4f}")


def cliffs(bench: Bench, names: list[str]) -> None:
    """The time for a pixel with open borders, over that at the nearest tuned size with a PSF of 25."""

    def cost(method: str, size: str, psf: int) -> float:
        is_small = size in ("97x61", "256")
        flags = ["--boundary", "open", "--psf-side", psf, "--repeats", 5 if GPU or is_small else 1]
        own = bench("--method", method, "--sizes", size, *flags)
        return own["milliseconds"] / own["size"] / own["height"]

    cases = [("97x61", 3), ("97x61", 63), ("1021", 3), ("1021", 63), ("1021", 201)]
    print_header("", *(f"{size}, PSF {psf}" for size, psf in cases))
    for method in names:
        small, large = (cost(method, size, 25) for size in ("256", "1024"))
        print_row(f"`{method}`", *(f"{cost(method, size, psf) / (small if size == '97x61' else large):.2f}" for size, psf in cases))


def main() -> None:
    tables = ["methods", "jobs", "cliffs"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[256, 2048])
    parser.add_argument("--forms", nargs="+", help="the forms of PyTorch to try; by default, all")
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
        methods(bench, args.methods, args.sizes, args.forms)
    if "jobs" in args.tables:
        whole_jobs(bench, args.unsmear)
    if "cliffs" in args.tables:
        cliffs(bench, args.methods)


if __name__ == "__main__":
    main()
