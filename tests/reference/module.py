"""The Python module beside the Rust call and scikit-image: module.py FOLDER.

Times a repeated call, scores the classical methods on the first photos of FOLDER, and watches a
local cluster's memory as an array grows tenfold.
"""

import argparse
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import dask.array as da
import numpy as np
import unsmear
from distributed import Client
from PIL import Image
from scipy import signal
from skimage import restoration

KERNEL = Path(__file__).resolve().parents[2] / "assets/kernels/levin2.npy"


def milliseconds(run: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        run()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def calls() -> None:
    """The same job as `unsmear bench --method wiener --host`."""
    random = np.random.default_rng(0)
    restorer = unsmear.Restorer(unsmear.Psf(random.random((25, 25))), "wiener", 0.01, boundary="periodic")
    for side, repeats in ((64, 50), (2048, 5)):
        image = random.random((side, side, 3), np.float32)
        print(f"a repeated call at {side}: {milliseconds(lambda image=image: restorer(image), repeats):.2f} ms")


def peers(folder: Path) -> None:
    psf = np.load(KERNEL)
    truths = [np.asarray(Image.open(path).convert("L"))[:320, :320] / 255 for path in sorted(folder.iterdir())[:4]]
    noise = np.random.default_rng(0).normal(0, 0.01, (304, 304))
    pairs = [(truth[8:-8, 8:-8], signal.fftconvolve(truth, psf, "same")[8:-8, 8:-8] + noise) for truth in truths]
    methods = {name: unsmear.Restorer(unsmear.Psf(psf), name) for name in ("wiener", "richardson-lucy", "unified")}
    methods["scikit-image wiener, balance 0.1"] = lambda image: restoration.wiener(image, psf, 0.1)
    methods["scikit-image richardson_lucy"] = lambda image: restoration.richardson_lucy(image.clip(0), psf)
    for name, method in {"input": lambda image: image, **methods}.items():
        psnr = np.mean([-10 * np.log10(np.mean((method(image).clip(0, 1) - truth) ** 2)) for truth, image in pairs])
        print(f"{name}: {psnr:.2f} dB, {milliseconds(lambda method=method: method(pairs[0][1]), 2):.0f} ms")


def peak_mebibytes() -> int:
    """On Linux. `getrusage` would count the peak of the process that started this one."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) >> 10


def memory() -> None:
    with tempfile.TemporaryDirectory() as folder, Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        for rows in (3, 30):
            source, target = Path(folder, f"in{rows}.zarr"), Path(folder, f"out{rows}.zarr")
            da.random.default_rng(0).random((1024 * rows, 3072), np.float32, chunks=1024).to_zarr(source)
            unsmear.restore(da.from_zarr(source), "disk:2", "wiener", iterations=1).to_zarr(target)
            peaks = client.run(peak_mebibytes)
            print(f"{12 * rows} MiB: the workers peak at", *peaks.values(), "MiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    calls()
    peers(arguments.folder)
    memory()
