"""Restoring z-stacks in 3-D."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array, like, samples, shares
from ._device import device
from ._options import Options, Settings
from ._psf import Psf, PsfLike

Voxel = tuple[float, float]
"""A pixel's side and the slices' spacing, in nanometres."""


def microscope_psf(spec: str, voxel: Voxel, shape: tuple[int, ...] = (256, 256, 256)) -> Psf:
    """Works out "widefield:NA,NANOMETRES" or "confocal:NA,NANOMETRES", for a stack of this [Z, Y, X].

    The immersion's index may follow, then the specimen's, and then a pinhole in Airy units.
    """
    side, spacing = voxel
    return Psf(_core.microscope_psf(spec, (spacing, side, side), shape))


def bead_psf(beads: ArrayLike, zoom: tuple[float, float, float] = (1, 1, 1)) -> Psf:
    """Averages the beads of a stack, or repairs one PSF, with a warning for each change.

    `zoom` is how many of its slices, rows and columns make one of the image's.
    """
    taps, notes = _core.bead_psf(voxels(beads), zoom)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return Psf(taps)


def restore_volume(
    volume: Any,
    psf: PsfLike,
    method: Literal["richardson-lucy", "tv", "wiener"] = "richardson-lucy",
    noise: float | None = None,
    gain: float | None = None,
    *,
    voxel: Voxel | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], object] | None = None,
    **options: Unpack[Options],
) -> Any:
    """Deconvolves a z-stack of [Z, Y, X], as `restore` does an image. A Dask array gives one, lazily.

    `psf` is an array of [Z, Y, X], which is first repaired as by `bead_psf`; a `Psf` with such taps;
    or optics as for `microscope_psf`, which need the `voxel`. The mask is [Y, X], for every slice.
    """
    settings = {"method": method, "noise": noise, "gain": gain, **options}
    return restored(volume, psf, settings, voxel, mask, progress)


def restored(
    volume: Any,
    psf: PsfLike,
    settings: Mapping[str, object],
    voxel: Voxel | None,
    mask: Any,
    progress: Callable[[float], object] | None,
) -> Any:
    options = Settings.of(settings).native()
    shape = _shape_of(volume)
    taps = _given(psf, voxel, shape).taps
    if type(volume).__module__.startswith("dask."):
        from ._dask import restore_volume_lazily

        return restore_volume_lazily(volume, taps, settings, mask)
    wanted = None if mask is None else samples(shares(np.asarray(mask), shape[1:]), -1)
    pipeline = _core.Pipeline(device(), options)
    result = pipeline.restore_volume(voxels(volume), _core.volume_psf(voxels(taps)), wanted, None, progress)
    return like(volume, result, -1)


def is_volume(image: Any, psf: PsfLike) -> bool:
    """Whether both have three axes, the last of which is too long to be the image's channels."""
    taps = psf.taps if isinstance(psf, Psf) else psf
    return np.ndim(image) == np.ndim(taps) == 3 and np.shape(image)[-1] > 4


def voxels(volume: ArrayLike) -> tuple[Array, float | None]:
    _shape_of(volume)
    return samples(volume, -1)


def _shape_of(volume: Any) -> tuple[int, ...]:
    shape: tuple[int, ...] = np.shape(volume)
    if len(shape) != 3:
        raise ValueError(f"a z-stack and its PSF have the axes [Z, Y, X], but this has the shape {shape}")
    return shape


def _given(psf: PsfLike, voxel: Voxel | None, shape: tuple[int, ...]) -> Psf:
    if not isinstance(psf, str):
        return psf if isinstance(psf, Psf) else bead_psf(psf)
    if voxel is None:
        raise ValueError("optics need the voxel's size in nanometres, as in voxel=(65, 200)")
    return microscope_psf(psf, voxel, shape)
