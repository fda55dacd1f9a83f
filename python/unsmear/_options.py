"""The settings of a restoration. The library checks them."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple, Self, TypedDict

import numpy as np

from . import _core

Method = Literal["unified", "irestnet", "nbdn", "tv", "richardson-lucy", "wiener"]
Weights = bytes | str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The keywords of `restore` besides the method and the noise. Levels are in the image's units."""

    white: float | Literal["auto", "none"]
    """Where the sensor clips."""
    black: float
    """The value of no light."""
    boundary: Literal["open", "periodic"]
    """What lies beyond the edges. A real frame is open."""
    fidelity: Literal["auto", "exact", "rough"]
    """Whether image and PSF can be taken at their word. By default uint8 is rough, as a photo is."""
    light: Literal["auto", "stored", "linear"]
    """What was blurred. For uint8 and uint16, "linear" is the light under sRGB's curve."""
    single_layer: bool
    """Run the plain method on stars or beads too, rather than Richardson-Lucy over a fitted background."""
    amount: float
    """0 gives the input, and 1, the default, the whole restoration."""
    strength: float
    """1 by default; less is gentler, more is crisper and noisier."""
    lambda_: float
    """For tv and wiener: the weight of smoothness."""
    iterations: int
    """For tv and richardson-lucy."""
    weights: Weights
    """A safetensors file, or what `train` returned."""
    memory: int
    """The bytes of device memory to stay within."""
    precision: Literal["auto", "f32"]
    """The arithmetic of the networks' convolutions."""


class Settings(NamedTuple):
    """Options in a form that can be sent to a worker."""

    text: str
    weights: bytes | None

    @classmethod
    def of(cls, options: Mapping[str, object]) -> Self:
        given = {name.removesuffix("_"): value for name, value in options.items() if value is not None}
        weights = given.pop("weights", None)
        if not isinstance(weights, bytes | None):
            weights = Path(weights).read_bytes()  # type: ignore[arg-type]
        plain = {
            name: value.item() if isinstance(value, np.generic) else value for name, value in given.items()
        }
        for name, value in plain.items():
            if isinstance(value, float) and not np.isfinite(value):
                raise ValueError(f"{name} must be a finite number, not {value}")
        return cls(json.dumps(plain), weights)

    def native(self) -> _core.Options:
        return _core.Options(self.text, self.weights)
