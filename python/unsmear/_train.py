"""Fine-tuning."""

import json
from collections.abc import Callable, Iterable
from typing import Literal, TypedDict, Unpack

from numpy.typing import ArrayLike

from . import _core
from ._arrays import samples
from ._device import device
from ._options import Settings, Weights
from ._psf import PsfLike, given


class TrainingOptions(TypedDict, total=False):
    """The keywords of `train`, as the flags of `unsmear train` describe them."""

    steps: int
    minutes: float
    weights: Weights
    """To start from, in place of the built-in ones."""
    from_scratch: bool
    photons: float
    read_noise: float
    schedule: Literal["end-to-end", "steady", "paper"]
    optimizer: Literal["muon", "adam"]
    rate: float
    batch: int
    crop: int
    validation_crops: int
    seed: int
    memory: int
    precision: Literal["auto", "f32"]


def train(
    images: Iterable[ArrayLike],
    psf: PsfLike | None = None,
    method: Literal["unified", "irestnet", "nbdn"] = "unified",
    *,
    channel_axis: int | None = None,
    progress: Callable[[dict[str, float]], object] | None = None,
    **options: Unpack[TrainingOptions],
) -> bytes:
    """Adapts a network to sharp images and a PSF, by default for five minutes.

    One image in ten is held back, and `progress` is told each validation on those: its step, loss,
    psnr and input_psnr. Returns the best weights, to give to `restore` or to save as a safetensors file.
    """
    psfs = [] if psf is None else [given(psf, channel_axis)._native()]
    pictures = (samples(image, channel_axis) for image in images)
    tell = None if progress is None else lambda text: progress(json.loads(text))
    return _core.train(device(), pictures, psfs, *Settings.of({"method": method, **options}), tell)
