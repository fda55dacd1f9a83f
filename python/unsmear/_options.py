"""The settings of a restoration. The library checks them."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from . import _core
from ._generated import LibraryOptions

Weights = bytes | str | os.PathLike[str]


class Options(LibraryOptions, total=False):
    """The keywords of `restore` besides the method and the noise. Levels are in the image's units."""

    weights: Weights
    """A safetensors file, or what `train` returned."""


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
