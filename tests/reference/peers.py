"""The classical methods in PyTorch, for periodic borders: their speed peers.

Each takes as many iterations as `unsmear bench` does, and is given its settings.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.fft import irfft2, rfft2

DELTA = 0.01
RICHARDSON_LUCY_ITERATIONS, TV_ITERATIONS = 48, 200
Wrap = Callable[[Callable], Callable]


def spectrum(taps: Tensor, like: Tensor) -> Tensor:
    height, width = taps.shape[-2:]
    padded = torch.nn.functional.pad(taps, (0, like.shape[-1] - width, 0, like.shape[-2] - height))
    return rfft2(padded.roll((-(height // 2), -(width // 2)), (-2, -1)))


def convolve(x: Tensor, transfer: Tensor) -> Tensor:
    return irfft2(rfft2(x) * transfer, x.shape[-2:])


def wiener(y: Tensor, psf: Tensor, _: Wrap) -> Tensor:
    rows, columns = (2 * torch.pi * torch.arange(n, device=y.device) / n for n in y.shape[-2:])
    roughness = 4 - 2 * rows.cos()[:, None] - 2 * columns[: y.shape[-1] // 2 + 1].cos()
    blur = spectrum(psf, y)
    return convolve(y, blur.conj() / (blur.abs().square() + 0.01 * roughness))


def extrapolate(x: Tensor, guess: Tensor, correction: Tensor, momentum: Tensor) -> tuple[Tensor, Tensor]:
    moved = guess + guess * correction.clamp(min=-1)
    return moved, torch.maximum(moved + momentum * (moved - x), 0.5 * moved)


def excess(y: Tensor, reblurred: Tensor) -> Tensor:
    return y / reblurred.clamp(min=1e-6) - 1


def richardson_lucy(y: Tensor, psf: Tensor, fuse: Wrap) -> Tensor:
    blur = spectrum(psf, y)
    adjoint = blur.conj().resolve_conj()
    x = guess = convolve(y, adjoint).clamp(min=1e-6)
    counts = torch.arange(1, RICHARDSON_LUCY_ITERATIONS + 1, device=y.device)
    for momentum in counts / (counts + 2.5):
        x, guess = fuse(extrapolate)(x, guess, convolve(fuse(excess)(y, convolve(guess, blur)), adjoint), momentum)
    return x


def slope(y: Tensor, reblurred: Tensor) -> Tensor:
    return 2 - 2 * ((y.relu() + 0.375) / (reblurred.relu() + 0.375)).sqrt()


def descend(x: Tensor, ahead: Tensor, gradient: Tensor, curvature: Tensor, momentum: Tensor) -> tuple[Tensor, Tensor]:
    weight = 2e-5
    down, across = ahead.roll(-1, -2) - ahead, ahead.roll(-1, -1) - ahead
    scale = (down.square() + across.square() + DELTA**2).rsqrt()
    down, across = down * scale, across * scale
    gradient = gradient + weight / DELTA * (down.roll(1, -2) - down + across.roll(1, -1) - across)
    moved = (ahead - gradient / (curvature + 8 * weight / DELTA**2)).clamp(0, 1)
    return moved, moved + momentum * (moved - x)


def tv(y: Tensor, psf: Tensor, fuse: Wrap) -> Tensor:
    blur = spectrum(psf, y)
    adjoint = blur.conj().resolve_conj()
    x = ahead = wiener(y, psf, fuse).clamp(0, 1)
    curvature, counts = convolve(1.1 / (y.relu() + 0.375), adjoint), torch.arange(TV_ITERATIONS, device=y.device)
    for momentum in counts / (counts + 3):
        x, ahead = fuse(descend)(x, ahead, convolve(fuse(slope)(y, convolve(ahead, blur)), adjoint), curvature, momentum)
    return x


CLASSICAL = {"tv": tv, "richardson-lucy": richardson_lucy, "wiener": wiener}
