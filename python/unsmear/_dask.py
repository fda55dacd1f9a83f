"""Restoring a Dask array: one reduction for the statistics, then each chunk with its overlap."""

import functools
import threading
from collections.abc import Mapping
from typing import Any

import dask
import dask.array as da
import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import channel_axis_of, like, samples
from ._device import device
from ._options import Settings
from ._psf import Psf, PsfLike, found, given, way_to_find
from ._rereading import read_again

# A PSF is sought on a middle square of this side. Chunks then overlap for the largest it can be.
SEARCHED_SIDE = 2048
LARGEST_FOUND = 161
MERGED_AT_ONCE = 16

# A worker's threads share one device, and each restoration may take its whole memory budget.
_device_in_use = threading.Lock()


def restore_lazily(
    image: da.Array, psf: PsfLike | None, options: Mapping[str, object], channel_axis: int | None
) -> da.Array:
    Settings.of(options).native()
    if np.isnan(image.shape).any():
        raise ValueError("the array's shape is unknown; call compute_chunk_sizes() on it first")
    axis = channel_axis_of(image.shape, channel_axis)
    planes = image[..., None] if axis is None else da.moveaxis(image, axis, -1)
    way, count = way_to_find(psf), planes.shape[-1]
    source = way or given(psf, channel_axis)  # type: ignore[arg-type]
    if isinstance(source, Psf) and np.ndim(source.taps) == 3:
        if source.taps.shape[-1] != count:
            raise ValueError(f"the PSF has {source.taps.shape[-1]} channels, but the image has {count}")
        parts = [(planes[..., i : i + 1], Psf(source.taps[..., i], source.rough)) for i in range(count)]
        result = da.concatenate([_restored(part, own, options) for part, own in parts], -1)
    else:
        # A time series stays in its chunks of frames.
        groups = [planes] if count == 3 else [planes[..., i : i + 1] for i in range(count)]
        groups = groups if planes.numblocks[-1] > 1 else [planes]
        result = da.concatenate([_restored(group, source, options) for group in groups], -1)
    restored: da.Array = result[..., 0] if axis is None else da.moveaxis(result, -1, axis)
    return restored


def _restored(image: da.Array, psf: Psf | str, options: Mapping[str, object]) -> Any:
    wraps = options.get("boundary") == "periodic"
    settings = Settings.of({**options, "boundary": "open"})
    overlap = _core.overlap(
        LARGEST_FOUND if isinstance(psf, str) else max(np.shape(psf.taps)), settings.native()
    )
    chunks = (*(_aligned(int(image.shape[axis]), int(image.chunksize[axis]), overlap) for axis in (0, 1)), -1)
    middle = tuple(slice(max(n - SEARCHED_SIDE, 0) // 2, (n + SEARCHED_SIDE) // 2) for n in image.shape[:2])
    own = (
        dask.delayed(found)(image[middle], psf, -1)
        if isinstance(psf, str)
        else dask.delayed(psf, traverse=False)
    )
    job = dask.delayed(_Job)(own, dask.delayed(settings, traverse=False))

    image = image.rechunk({2: -1})
    tops, lefts = (np.cumsum((0, *lengths)).tolist() for lengths in image.chunks[:2])
    digests = [
        dask.delayed(_Job.digest)(job, block, (tops[row], lefts[column]), image.shape)
        for (row, column, _), block in np.ndenumerate(image.to_delayed())
    ]
    while len(digests) > 1:
        starts = range(0, len(digests), MERGED_AT_ONCE)
        digests = [dask.delayed(_merged)(*digests[start : start + MERGED_AT_ONCE]) for start in starts]
    measured = dask.delayed(_Job.measured)(job, digests[0])

    again = read_again(image, measured).rechunk(chunks)
    depth = {
        axis: min(overlap, image.shape[axis]) if wraps or again.numblocks[axis] > 1 else 0 for axis in (0, 1)
    }
    boundary = "periodic" if wraps else "none"
    padded = da.overlap.overlap(again, depth, boundary)
    result = padded.map_blocks(_restored_part, measured, meta=image._meta.astype(np.float32))
    return da.overlap.trim_internal(result, depth, boundary).rechunk(image.chunks)


def _aligned(length: int, usual: int, overlap: int) -> tuple[int, ...]:
    """Chunks that start on the library's grid, and are long enough to be worth their overlap."""
    side = -(-max(usual, 2 * overlap) // _core.ALIGNMENT) * _core.ALIGNMENT
    count = max((length - overlap) // side, 0)
    return (*[side] * count, length - count * side)


class _Job:
    """What every task needs. With no PSF, the image is left as it is."""

    def __init__(self, psf: Psf | None, settings: Settings, statistics: bytes = b"") -> None:
        self.psf, self.settings, self.statistics = psf, settings, statistics

    def digest(self, part: NDArray[Any], corner: tuple[int, int], whole: tuple[int, ...]) -> bytes:
        if self.psf is None:
            return b""
        return _core.digest(samples(part, -1), corner, whole, self.psf._native(), self.settings.native())

    def measured(self, digest: bytes) -> "_Job":
        if self.psf is None:
            return self
        with _device_in_use:
            statistics = _core.statistics(device(), digest, self.psf._native(), self.settings.native())
        return _Job(self.psf, self.settings, statistics)


def _merged(*digests: bytes) -> bytes:
    return digests[0] and functools.reduce(_core.merge, digests)


def _restored_part(part: NDArray[Any], job: _Job) -> NDArray[Any]:
    if job.psf is None:
        return part.astype(np.float32)
    with _device_in_use:
        result = _core.restore_part(
            device(), samples(part, -1), job.statistics, job.psf._native(), job.settings.native()
        )
    return like(part, result, -1)
