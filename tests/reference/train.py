"""The PyTorch trainer, on one fixed batch.

train.py curves --out FILE    each network's losses from scratch on its golden batch
train.py time MODEL           a step's time: the speed peer. Unlike ours, it makes no batch.
"""

import argparse
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from bench import milliseconds
from models import ASSETS, MODELS, WEIGHTS, build, capture
from ops import Observation, convolve, ssim

CURVE_STEPS = 200
LOSS_SCALE = 256.0  # keeps f16 gradients above underflow


def clipped(x: Tensor, truth: Tensor, obs: Observation) -> tuple[Tensor, Tensor]:
    """Both images inside the frame, clipped like the sensor."""
    x = torch.where(truth >= obs.white, torch.minimum(x, obs.white), x)
    truth = torch.minimum(truth, obs.white)
    return torch.where(obs.seen > 0, x, truth), truth


def displayed(x: Tensor, truth: Tensor, obs: Observation) -> tuple[Tensor, Tensor]:
    """The same with highlights compressed, as they are judged."""
    return tuple(v.clamp_max(1) + v.clamp_min(1).log() for v in clipped(x, truth, obs))


def loss_of(name: str, outputs: list[Tensor], truth: Tensor, obs: Observation) -> Tensor:
    x, target = displayed(outputs[-1], truth, obs)
    if name == "irestnet":
        loss = 1 - ssim(x, target) + 0.5 * (1 - ssim(displayed(outputs[0], truth, obs)[0], target))
        return 10 * loss.mean()
    if name == "nbdn":
        earlier = sum((displayed(v, truth, obs)[0] - target).abs().mean() for v in outputs[:-1])
        return 30 * ((x - target).abs().mean() + 0.03 * earlier)
    contrast = obs.frame_mean((obs.y - obs.frame_mean(obs.y)) ** 2).mean((1, 2, 3)).sqrt()

    def size(squares: Tensor) -> Tensor:
        return ((squares.mean((1, 2, 3)) + 1e-12).sqrt() + 0.01 * contrast + 1e-3).log()

    variance = obs.shot * obs.y.clamp_min(0) + obs.read**2 + 1e-12
    typical = obs.frame_mean(variance).mean(1, keepdim=True)
    observed = convolve(torch.sub(*clipped(outputs[-1], truth, obs)), obs.spectrum())
    observed = size(observed**2 * typical / (variance + 0.1 * typical))
    return (size((x - target) ** 2) + 0.15 * observed + 0.3 * (1.01 - ssim(x, target)).clamp_min(1e-3).log()).mean()


class Optimizer:
    """Muon (orthogonalised momentum) for the filters of wide layers, Adam for the rest."""

    def __init__(self, model: torch.nn.Module):
        self.rate = torch.zeros(())
        self.parameters = list(model.parameters())
        self.filters, scalars, rest = defaultdict(list), [], []
        for name, p in model.named_parameters():
            if p.dim() == 4 and min(p.shape[:2]) >= 8 and "tail" not in name:
                self.filters[p.shape].append(p)
            else:
                (scalars if p.dim() == 0 or name == "log_weights" else rest).append(p)
        self.momenta = {shape: torch.zeros(len(ps), *shape) for shape, ps in self.filters.items()}
        self.multiples = (2.0, 0.5)
        groups = [{"params": ps, "lr": torch.zeros(())} for ps in (scalars, rest)]
        self.adam = torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True, capturable=self.rate.is_cuda)

    def schedule(self, rate: float) -> None:
        self.rate.fill_(rate)
        for group, multiple in zip(self.adam.param_groups, self.multiples):
            group["lr"].fill_(rate * multiple)

    @torch.no_grad()
    def step(self) -> None:
        grads = [p.grad for p in self.parameters]
        flat = torch.cat([g.reshape(-1) for g in grads])
        norm = flat.norm() / LOSS_SCALE
        flat = torch.where(norm.isfinite(), flat / (LOSS_SCALE * norm.clamp_min(1)), 0)
        torch._foreach_copy_(grads, [part.view(g.shape) for part, g in zip(flat.split([g.numel() for g in grads]), grads)])
        self.adam.step()
        for shape, ps in self.filters.items():
            grad = torch.stack([p.grad for p in ps])
            momentum = self.momenta[shape].lerp_(grad, 0.05)
            x = grad.lerp(momentum, 0.95).flatten(2)
            x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-20)).to(torch.bfloat16 if x.is_cuda else x.dtype)
            for _ in range(5):
                gram = x @ x.mT
                x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
            update = 0.2 * max(x.shape[1:]) ** 0.5 * x.float().view(len(ps), *shape) + 0.03 * torch.stack(ps)
            torch._foreach_sub_(ps, list((self.rate * update).unbind()))


def stepper(name: str, model: torch.nn.Module, optimizer: Optimizer, obs: Observation, truth: Tensor) -> Callable[[], Tensor]:
    def step() -> Tensor:
        model.zero_grad()
        loss = loss_of(name, model(obs), truth, obs)
        (LOSS_SCALE * loss).backward()
        optimizer.step()
        return loss.detach()

    return step


def curve(name: str, unsmear: str) -> Tensor:
    """It starts from weights that the product wrote, which also shows that they load here."""
    with tempfile.TemporaryDirectory() as folder:
        start = Path(folder, "start.safetensors")
        flags = ["--from-scratch", "--steps", "0", "--crop", "48", "--validation-crops", "1"]
        subprocess.run([unsmear, "train", name, "--images", ASSETS / "samples", "-o", start, *flags], check=True)
        model = build(name, start)
    golden = load_file(ASSETS.parent / f"tests/golden/{name}.safetensors")
    optimizer, losses = Optimizer(model), []
    step = stepper(name, model, optimizer, Observation(*(golden[f.name] for f in fields(Observation))), golden["truth"])
    for index in range(CURVE_STEPS):
        optimizer.schedule(1e-3 * min((index + 10) / 300, (1 - index / CURVE_STEPS) / 0.7))
        losses.append(step())
    return torch.stack(losses)


def steps(name: str, batch: int, crop: int) -> dict[str, Callable[[], object]]:
    """The forms of a step. On a GPU it is compiled, in f16, and one CUDA graph; on a CPU, eager or compiled."""
    gpu = torch.cuda.is_available()

    def form(is_compiled: bool) -> Callable[[], object]:
        with torch.device("cuda" if gpu else "cpu"):
            model = build(name, WEIGHTS / f"{name}.safetensors", f16=gpu)
            truth, psf = torch.rand(batch, 3, crop, crop), torch.rand(1, 1, 25, 25)
            images = [Observation.of(image[None], psf / psf.sum(), periodic=True, read=0.01)[0] for image in truth]
            obs = Observation(*(torch.cat([getattr(image, f.name) for image in images]) for f in fields(Observation)))
            optimizer = Optimizer(model)
        optimizer.schedule(1e-5)
        if is_compiled:
            model.fuse()
        return stepper(name, model, optimizer, obs, truth)

    if not gpu:
        return {"eager": form(False), "compiled": form(True)}
    torch.backends.cudnn.benchmark = True
    step = form(True)
    replay, _ = capture(step)
    return {"best": lambda keep=step: replay()}  # the graph reads the model's memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    jobs = parser.add_subparsers(dest="job", required=True)
    curves, time = jobs.add_parser("curves"), jobs.add_parser("time")
    curves.add_argument("--out", type=Path, required=True)
    curves.add_argument("--unsmear", default="unsmear", help="the command to run")
    time.add_argument("model", choices=MODELS)
    time.add_argument("--batch", type=int, default=2)
    time.add_argument("--crop", type=int, default=96)
    time.add_argument("--repeats", type=int, default=10)
    args = parser.parse_args()
    if args.job == "curves":
        save_file({name: curve(name, args.unsmear) for name in MODELS}, args.out)
    else:
        for form, step in steps(args.model, args.batch, args.crop).items():
            print(f"{args.model} {args.batch} of {args.crop}, {form}: {milliseconds(step, args.repeats):.2f} ms")


if __name__ == "__main__":
    main()
