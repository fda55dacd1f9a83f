"""Point spread functions: given, drawn or found."""

import json
import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array, samples
from ._device import device


@dataclass(frozen=True, eq=False)
class Psf:
    """The picture of a point of light, with its origin at (height // 2, width // 2).

    Wherever a PSF is asked for, a plain array is first repaired as `measured` does. To use taps
    exactly as they are, give `Psf(taps)`.
    """

    taps: Array
    """[H, W], or [H, W, C] with a PSF for each channel. For a z-stack it is [Z, Y, X]."""
    rough: bool = False
    """It is an estimate, which the methods should trust less."""
    trust: float = 1.0
    """The share of a restoration by it that is taken. An estimate that is unsure has less than 1."""

    @classmethod
    def shape(cls, spec: str) -> Self:
        """Draws gaussian:SIGMA, disk:RADIUS, box:SIZE, motion:LENGTH,DEGREES, moffat:FWHM,BETA or airy:RADIUS."""
        return cls._of(_core.Psf.of_shape(spec))

    @classmethod
    def measured(cls, picture: ArrayLike, channel_axis: int | None = None) -> Self:
        """Removes a flat background and centres an off-centre spot, with a warning for each repair."""
        psf, notes = _core.Psf.measured(samples(picture, channel_axis))
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return cls._of(psf)

    @classmethod
    def _of(cls, native: _core.Psf) -> Self:
        taps = native.taps()
        return cls(taps[0] if len(taps) == 1 else np.moveaxis(taps, 0, -1), native.rough(), native.trust())

    def _native(self) -> _core.Psf:
        taps = samples(self.taps, -1 if np.ndim(self.taps) == 3 else None)[0]
        return _core.Psf(taps, self.rough, self.trust)


PsfLike = Psf | str | ArrayLike


def given(psf: PsfLike, channel_axis: int | None = None) -> Psf:
    if isinstance(psf, Psf):
        return psf
    if isinstance(psf, str):
        return Psf.shape(psf)
    return Psf.measured(psf, channel_axis if np.ndim(psf) == 3 else None)


def way_to_find(psf: PsfLike | None) -> str | None:
    """None if the PSF is given. A shape has numbers, and a way to find one has none but a pixel's."""
    if psf is None:
        return "auto"
    return psf if isinstance(psf, str) and (":" not in psf or psf.startswith("streak")) else None


@dataclass(frozen=True)
class Estimate:
    """What `estimate_psf` found."""

    psf: Psf | None
    """None if the picture is best left as it is."""
    message: str
    finding: str
    """Where it came from (blind, streak, stars, shape), or why there is none (sharp, unclear)."""
    shape: str | None
    """Such as disk:4.2, if one was fitted."""
    stars: dict[str, Any] | None
    """Their count, fwhm and ellipticity."""
    evidence: float | None
    """How much better than no blur it explains the picture, in nats for each pixel."""
    expected_gain: float | None
    """Where "auto" went by edges or a trail, the dB that restoring by it should gain."""
    safety: float | None
    """There, the probability that it does no harm."""


def estimate_psf(image: ArrayLike, way: str = "auto", *, channel_axis: int | None = None) -> Estimate:
    """Finds the PSF from the image.

    `way` is auto, blind, streak, streak:X,Y (a light's trail at that column and row), stars, or a
    shape to fit: moffat, gaussian, disk or motion.
    """
    psf, message, rest = _core.estimate(device(), samples(image, channel_axis), way)
    return Estimate(None if psf is None else Psf._of(psf), message, **json.loads(rest))


def found(image: ArrayLike, way: str, channel_axis: int | None) -> Psf | None:
    estimate = estimate_psf(image, way, channel_axis=channel_axis)
    if estimate.psf is None:
        warnings.warn(f"{estimate.message}, so the image is left as it is", stacklevel=3)
    return estimate.psf
