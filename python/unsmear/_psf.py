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
    grid: Array | None = None
    """If it varies over the frame: [rows, columns, H, W], and then any channels. `taps` are their mean."""

    @classmethod
    def varying(cls, grid: ArrayLike) -> Self:
        """Takes the PSF in the middle of each of the frame's equal cells, as for `grid`."""
        if np.ndim(grid) not in (4, 5):
            raise ValueError(f"a grid of PSFs is [rows, columns, H, W], but its shape is {np.shape(grid)}")
        return cls._of(cls(np.empty(0, np.float32), grid=np.asarray(grid))._native())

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
        grid = _cells_of(native) if native.varies() else None
        return cls(_taps_of(native), native.rough(), native.trust(), grid)

    def _native(self) -> _core.Psf:
        def one(taps: Array) -> _core.Psf:
            return _core.Psf(samples(taps, -1 if np.ndim(taps) == 3 else None)[0], self.rough, self.trust)

        if self.grid is None:
            return one(self.taps)
        return _core.Psf.of_grid(self.grid.shape[1], [one(cell) for row in self.grid for cell in row])


def _taps_of(native: _core.Psf) -> Array:
    taps = native.taps()
    return taps[0] if len(taps) == 1 else np.moveaxis(taps, 0, -1)


def _cells_of(native: _core.Psf) -> Array:
    return np.array([[_taps_of(cell) for cell in row] for row in native.cells()])


PsfLike = Psf | str | ArrayLike


def given(psf: PsfLike, channel_axis: int | None = None) -> Psf:
    if isinstance(psf, Psf):
        return psf
    if isinstance(psf, str):
        return Psf.shape(psf)
    if np.ndim(psf) > 3:
        return Psf.varying(psf)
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
    """Where it came from (blind, streak, stars, shape, focus), or why there is none (sharp, unclear)."""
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
    shape to fit: moffat, gaussian, disk or motion. For a blur that varies over a photo it is lens or turning.
    """
    psf, message, rest = _core.estimate(device(), samples(image, channel_axis), way)
    return Estimate(None if psf is None else Psf._of(psf), message, **json.loads(rest))


def found(image: ArrayLike, way: str, channel_axis: int | None) -> Psf | None:
    estimate = estimate_psf(image, way, channel_axis=channel_axis)
    if estimate.psf is None:
        warnings.warn(f"{estimate.message}, so the image is left as it is", stacklevel=3)
    return estimate.psf
