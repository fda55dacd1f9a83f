"""Fits the network that chooses among the PSFs that `auto` finds.

    judge.py collect UNSMEAR PHOTOS NIGHT_PHOTOS --seeds 0 40 >> cases.jsonl
    judge.py fit cases.jsonl ../../assets/judge.json

`collect` simulates pictures, takes each candidate and the judge's inputs from the command's trace, restores by
it, and notes the gain. `fit` prints what the judge would gain on pictures that were left out of its fit.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy import fft, ndimage

import everyday
from everyday import Array, Case, Dice

KINDS = (*everyday.KINDS, "soft-portrait", "plain-shake")
MEMBERS, WIDTH, FOLDS = 8, 6, 5
# These mirror src/estimate/verdict.rs, but for its rule on plain shakes.
EVIDENCE = 9
LEAST_SAFETY, LEAST_GAIN = 0.75, 0.1
# Whether more of each input can only speak for a PSF (1), only against it (-1), or either way. Held to
# that, the network stays sensible on real pictures, whose evidence is often beyond any simulated one's.
SENSES = torch.tensor([1, 1, 1, 1, 0, -1, 0, -1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0])[:, None]


def draw(dice: Dice, kind: str, photos: Path, night: Path) -> Case:
    if kind == "soft-portrait":
        light, _ = everyday.layered(dice, "portrait", everyday.crop(dice, photos), everyday.crop(dice, photos))
        soft = everyday.blur(light, everyday.lens(dice.uniform(0, 1.5), dice.uniform(0.5, 1)))
        return Case(everyday.camera(dice, soft, 5000), everyday.encoded(light), None)
    if kind == "plain-shake":
        scene = everyday.encoded(everyday.crop(dice, photos))
        psf = everyday.trail(dice, dice.uniform(7, 40), dice.uniform(0.5, 3))
        return Case(everyday.blur(scene, psf) + dice.uniform(0.001, 0.01) * dice.normal(size=scene.shape), scene, psf)
    return everyday.draw(dice, kind, photos, night)


def save(dice: Dice, kind: str, case: Case, folder: Path) -> tuple[Path, Array]:
    """Writes some part of the picture in some format, and returns the file and its truth."""
    side = dice.choice([64, 96, 160, 224, 320, 320, 320])
    start = (everyday.SIDE - side) // 2
    is_grey = dice.random() < 0.2
    parts = (image[start : start + side, start : start + side] for image in (case.observed, case.truth))
    observed, truth = (part.mean(2, keepdims=True) if is_grey else part for part in parts)
    path = folder / f"in.{'npy' if kind == 'linear' else dice.choice(['jpg', 'jpg', 'png', 'npy'])}"
    if path.suffix == ".npy":
        np.save(path, observed.squeeze().astype("float32"))
    else:
        levels = (observed.squeeze().clip(0, 1) * 255).round().astype("uint8")
        Image.fromarray(levels).save(path, quality=int(dice.integers(82, 97)))
    return path, truth


def aligned(truth: Array, image: Array) -> Array:
    """The truth, moved to where the image has it. A shake has no true centre."""
    window = np.sqrt(np.outer(*(np.hanning(length) for length in image.shape[:2])))
    pairs = zip(np.gradient(image.mean(2)), np.gradient(truth.mean(2)))
    spectrum = sum(fft.fft2(a * window) * fft.fft2(b * window).conj() for a, b in pairs)
    shifts = np.arange(-9, 9.01, 0.1)
    down, across = (np.exp(2j * np.pi * np.outer(shifts, fft.fftfreq(length))) for length in image.shape[:2])
    match = (down @ spectrum @ across.T).real
    best = shifts[list(np.unravel_index(match.argmax(), match.shape))]
    return np.dstack([ndimage.shift(plane, best, mode="nearest") for plane in np.moveaxis(truth, 2, 0)])


def candidates(tool: str, source: Path, truth: Array, is_shaken: bool, folder: Path) -> list[dict]:
    def score(path: Path) -> float:
        image = everyday.read(path)
        return everyday.psnr(image, aligned(truth, image) if is_shaken else truth)

    psf, result = folder / "psf.npy", folder / ("out.npy" if source.suffix == ".npy" else "out.png")
    tracing = os.environ | {"RUST_LOG": "unsmear::estimate::verdict=trace"}
    log = subprocess.run([tool, "psf", source, "-o", psf], env=tracing, check=False, capture_output=True, text=True).stderr
    found = [json.loads(line[line.index("{") :]) for line in log.splitlines() if line.startswith("[TRACE")]
    before = score(source)
    for candidate in found:
        taps = np.array(candidate.pop("taps"), "float32")
        np.save(psf, taps.reshape(round(len(taps) ** 0.5), -1))
        flags = ["--psf", psf, "--psf-as-is", "--fidelity", "rough"]
        subprocess.run([tool, "restore", source, "-o", result, *flags], check=True, capture_output=True)
        candidate["gain"] = score(result) - before
    return found


def collect(tool: str, photos: Path, night: Path, seeds: range) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for seed, kind in ((seed, kind) for seed in seeds for kind in KINDS):
            dice = np.random.default_rng([1000 + seed, KINDS.index(kind)])
            source, truth = save(dice, kind, draw(dice, kind, photos, night), Path(folder))
            found = candidates(tool, source, truth, kind in (*everyday.SHAKEN, "plain-shake"), Path(folder))
            print(json.dumps({"kind": kind, "candidates": found}), flush=True)


def train(pictures: list[dict]) -> dict:
    """The mean of several small networks, as one wide one."""
    rows = [candidate for picture in pictures for candidate in picture["candidates"]]
    inputs = torch.tensor([row["inputs"] for row in rows])
    gains = torch.tensor([row["gain"] for row in rows])
    ranges = inputs.quantile(torch.tensor([0.005, 0.995]), 0)
    ranges = ranges + 10 * torch.tensor([[-1], [1]]) * SENSES[:-1, 0].abs()
    inputs = inputs.clamp(*ranges)
    mean, deviation = inputs.mean(0), inputs.std(0) + 1e-6
    scaled = torch.cat([(inputs - mean) / deviation, torch.ones(len(rows), 1)], 1)

    torch.manual_seed(0)
    hidden = (0.2 * torch.randn(MEMBERS, scaled.shape[1], WIDTH)).requires_grad_()
    outputs = (0.2 * torch.randn(MEMBERS, WIDTH, 2)).requires_grad_()
    biases = torch.zeros(MEMBERS, 1, 2, requires_grad=True)
    optimizer = torch.optim.Adam([{"params": [hidden, outputs], "weight_decay": 1e-3}, {"params": [biases]}], 0.02)
    # Missing a blur costs less than inventing one, so a great loss counts several times.
    weights = 1 + 2.0 * (gains < -2)
    for _ in range(600):
        gain, harm = ((scaled @ hidden).tanh() @ outputs + biases).unbind(2)
        errors = torch.nn.functional.smooth_l1_loss(gain, gains.asinh().expand_as(gain), reduction="none", beta=0.5)
        is_harmed = (gains < -everyday.HARM).float().expand_as(harm)
        surprises = torch.nn.functional.binary_cross_entropy_with_logits(harm, is_harmed, weights, reduction="none")
        optimizer.zero_grad()
        (errors + surprises).mean(1).sum().backward()
        optimizer.step()
        with torch.no_grad():
            hidden *= hidden * SENSES >= 0
            outputs *= outputs * torch.tensor([1, -1]) >= 0

    units = hidden.detach().transpose(1, 2).flatten(0, 1)
    slopes = units[:, :-1] / deviation
    network = {
        "ranges": ranges.T,
        "hidden": torch.cat([slopes, units[:, -1:] - slopes @ mean[:, None]], 1),
        "outputs": torch.cat([outputs.detach().flatten(0, 1) / MEMBERS, biases.detach().mean(0)]).T,
    }
    return {name: values.double().round(decimals=4).tolist() for name, values in network.items()}


def gain_by(network: dict, picture: dict) -> float:
    def layer(units: list, values: Array) -> Array:
        return np.array(units) @ np.append(values, 1)

    choices = [(-np.inf, 0.0)]
    for candidate in picture["candidates"]:
        inputs = np.clip(candidate["inputs"], *np.transpose(network["ranges"]))
        gain, harm = layer(network["outputs"], np.tanh(layer(network["hidden"], inputs)))
        if 1 / (1 + np.exp(harm)) >= LEAST_SAFETY and np.sinh(gain) >= LEAST_GAIN:
            choices.append((np.sinh(gain) + inputs[EVIDENCE], candidate["gain"]))
    return max(choices)[1]


def fit(cases: Path, output: Path) -> None:
    pictures = [picture for picture in map(json.loads, cases.read_text().splitlines()) if picture["candidates"]]
    networks = [train([p for index, p in enumerate(pictures) if index % FOLDS != fold]) for fold in range(FOLDS)]
    gains = np.array([gain_by(networks[index % FOLDS], picture) for index, picture in enumerate(pictures)])
    best = np.array([max(0, *(candidate["gain"] for candidate in picture["candidates"])) for picture in pictures])
    kinds = np.array([picture["kind"] for picture in pictures])
    for kind in [*sorted(set(kinds)), "all"]:
        own = (kinds == kind) | (kind == "all")
        harmed = f"{(gains[own] < -everyday.HARM).sum()}/{own.sum()}"
        print(f"{kind:14}gains {gains[own].mean():5.2f} of {best[own].mean():.2f}, worst {gains[own].min():6.2f}, harmed {harmed}")
    output.write_text(json.dumps(train(pictures), separators=(",", ":")) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    collecting, fitting = commands.add_parser("collect"), commands.add_parser("fit")
    collecting.add_argument("tool")
    collecting.add_argument("photos", type=Path)
    collecting.add_argument("night", type=Path)
    collecting.add_argument("--seeds", type=int, nargs=2, default=[0, 40])
    fitting.add_argument("cases", type=Path)
    fitting.add_argument("output", type=Path)
    args = parser.parse_args()
    if args.command == "collect":
        collect(args.tool, args.photos, args.night, range(*args.seeds))
    else:
        fit(args.cases, args.output)


if __name__ == "__main__":
    main()
