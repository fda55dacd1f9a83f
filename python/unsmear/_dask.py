"""Restoring a Dask array: one reduction for the statistics, then each chunk with its overlap."""

import functools
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import dask
import dask.array as da
import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Array, channel_axis_of, like, most_contrast, samples, shares
from ._device import device
from ._options import Settings
from ._psf import Psf, PsfLike, found, given, way_to_find
from ._rereading import read_again
from ._volume import voxels

# A PSF is sought on a middle square of this side. Chunks then overlap for the largest it can be.
SEARCHED_SIDE = 2048
LARGEST_FOUND = 161
MERGED_AT_ONCE = 16

# A worker's threads share one device, and each restoration may take its whole memory budget.
_device_in_use = threading.Lock()


def restore_lazily(
    image: da.Array,
    psf: PsfLike | None,
    options: Mapping[str, object],
    channel_axis: int | None,
    mask: Any,
    is_series: bool,
) -> da.Array:
    Settings.of(options).native()
    _check_shape(image)
    axis = channel_axis_of(image.shape, channel_axis)
    planes = image[..., None] if axis is None else da.moveaxis(image, axis, -1)
    wanted = None if mask is None else shares(da.asarray(mask), planes.shape)
    source = way_to_find(psf) or given(psf, channel_axis)  # type: ignore[arg-type]
    count = planes.shape[-1]
    if isinstance(source, Psf) and np.ndim(source.taps) == 3 and source.taps.shape[-1] != count:
        raise ValueError(f"the PSF has {source.taps.shape[-1]} channels, but the image has {count}")
    if is_series:
        jobs = [(planes, _measured(most_contrast(planes), source, options))]
    else:
        # Only colours need their channels in one chunk.
        is_apart = count != 3 and planes.numblocks[-1] > 1
        parts = [(planes[..., i : i + 1], _of_plane(source, i)) for i in range(count)] if is_apart else None
        jobs = [
            (part.rechunk({2: -1}), _measured(part, own, options))
            for part, own in parts or [(planes, source)]
        ]
    side = LARGEST_FOUND if isinstance(source, str) else max(np.shape(source.taps)[:2])
    result = da.concatenate([_restored(part, wanted, job, side, options) for part, job in jobs], -1)
    restored: da.Array = result[..., 0] if axis is None else da.moveaxis(result, -1, axis)
    return restored


def restore_volume_lazily(volume: da.Array, taps: Array, options: Mapping[str, object], mask: Any) -> Any:
    _check_shape(volume)
    wanted = None
    if mask is not None:
        wanted = da.broadcast_to(shares(da.asarray(mask), volume.shape[1:])[..., 0], volume.shape)
    starts = [np.cumsum((0, *lengths)).tolist() for lengths in volume.chunks]
    digests = [
        dask.delayed(_volume_digest)(
            block, tuple(starts[axis][at] for axis, at in enumerate(index)), volume.shape
        )
        for index, block in np.ndenumerate(volume.to_delayed())
    ]
    unmeasured = dask.delayed(_Job(Psf(taps), _for_chunks(options), is_volume=True), traverse=False)
    job = dask.delayed(_Job.measured)(unmeasured, _reduced(digests))
    overlaps = [_core.volume_overlap(length) for length in taps.shape]
    return _overlapping(_restored_block, volume, wanted, job, overlaps, options)


def _check_shape(array: da.Array) -> None:
    if np.isnan(array.shape).any():
        raise ValueError("the array's shape is unknown; call compute_chunk_sizes() on it first")


def _of_plane(psf: Psf | str, index: int) -> Psf | str:
    if isinstance(psf, str) or np.ndim(psf.taps) == 2:
        return psf
    return replace(psf, taps=psf.taps[..., index], grid=None if psf.grid is None else psf.grid[..., index])


def _found_in(middle: NDArray[Any], way: str, whole: tuple[int, ...]) -> Psf | None:
    """How a PSF varies over the middle says nothing of the rest."""
    psf = found(middle, way, -1)
    return psf if psf is None or middle.shape == whole else replace(psf, grid=None)


def _for_chunks(options: Mapping[str, object]) -> Settings:
    """A chunk is open, even in a periodic image."""
    return Settings.of({**options, "boundary": "open"})


def _measured(image: da.Array, psf: Psf | str, options: Mapping[str, object]) -> Any:
    """The delayed job with the image's PSF and statistics."""
    middle = tuple(slice(max(n - SEARCHED_SIDE, 0) // 2, (n + SEARCHED_SIDE) // 2) for n in image.shape[:2])
    own = (
        dask.delayed(_found_in)(image[middle], psf, image.shape)
        if isinstance(psf, str)
        else dask.delayed(psf, traverse=False)
    )
    job = dask.delayed(_Job)(own, dask.delayed(_for_chunks(options), traverse=False))

    image = image.rechunk({2: -1})
    tops, lefts = (np.cumsum((0, *lengths)).tolist() for lengths in image.chunks[:2])
    digests = [
        dask.delayed(_Job.digest)(job, block, (tops[row], lefts[column]), image.shape)
        for (row, column, _), block in np.ndenumerate(image.to_delayed())
    ]
    return dask.delayed(_Job.measured)(job, _reduced(digests))


def _reduced(digests: list[Any]) -> Any:
    while len(digests) > 1:
        starts = range(0, len(digests), MERGED_AT_ONCE)
        digests = [dask.delayed(_merged)(*digests[start : start + MERGED_AT_ONCE]) for start in starts]
    return digests[0]


def _restored(
    image: da.Array, mask: da.Array | None, job: Any, psf_side: int, options: Mapping[str, object]
) -> Any:
    overlap = _core.overlap(psf_side, _for_chunks(options).native())
    return _overlapping(_restored_part, image, mask, job, [overlap] * 2, options)


def _overlapping(
    work: Callable[..., NDArray[Any]],
    image: da.Array,
    mask: da.Array | None,
    job: Any,
    overlaps: list[int],
    options: Mapping[str, object],
) -> Any:
    """Gives `work` each chunk with these overlaps on its first axes, that of the mask, and the job."""
    wraps = options.get("boundary") == "periodic"
    boundary = "periodic" if wraps else "none"
    chunks, depth = {}, {}
    for axis, overlap in enumerate(overlaps):
        chunks[axis] = _aligned(int(image.shape[axis]), int(image.chunksize[axis]), overlap)
        depth[axis] = min(overlap, image.shape[axis]) if wraps or len(chunks[axis]) > 1 else 0

    def padded(array: da.Array) -> Any:
        return da.overlap.overlap(read_again(array, job).rechunk(chunks), depth, boundary)

    samples = padded(image)
    masks = None if mask is None else padded(mask)
    meta = image._meta.astype(np.float32)
    starts = [np.cumsum((0, *chunks[axis])) - depth[axis] for axis in chunks]
    corners = [(start if wraps else start.clip(0)).tolist() for start in starts]
    placed = functools.partial(_placed, work, corners, image.shape)
    result = samples.map_blocks(placed, masks, job, chunks=samples.chunks, meta=meta)
    return da.overlap.trim_internal(result, depth, boundary).rechunk(image.chunks)


def _placed(
    work: Callable[..., NDArray[Any]],
    corners: list[list[int]],
    whole: tuple[int, ...],
    block: NDArray[Any],
    mask: NDArray[Any] | None,
    job: "_Job",
    block_id: tuple[int, ...] = (),
) -> NDArray[Any]:
    corner = [starts[index] for starts, index in zip(corners, block_id, strict=False)]
    return work(block, mask, replace(job, corner=corner, whole=whole))


def _aligned(length: int, usual: int, overlap: int) -> tuple[int, ...]:
    """Chunks that start on the library's grid, and are long enough to be worth their overlap."""
    side = -(-max(usual, 2 * overlap) // _core.ALIGNMENT) * _core.ALIGNMENT
    count = max((length - overlap) // side, 0)
    return (*[side] * count, length - count * side)


@dataclass(frozen=True, eq=False)
class _Job:
    """What every task needs. With no PSF, the image is left as it is."""

    psf: Psf | None
    settings: Settings
    statistics: bytes = b""
    is_volume: bool = False
    corner: list[int] = field(default_factory=list)
    """Where a task's chunk starts, in an array whose shape is `whole`."""
    whole: tuple[int, ...] = ()

    def native_psf(self) -> _core.Psf:
        assert self.psf is not None
        return _core.volume_psf(voxels(self.psf.taps)) if self.is_volume else self.psf._native()

    def digest(self, part: NDArray[Any], corner: tuple[int, int], whole: tuple[int, ...]) -> bytes:
        if self.psf is None:
            return b""
        return _core.digest(samples(part, -1), corner, whole, self.native_psf(), self.settings.native())

    def measured(self, digest: bytes) -> "_Job":
        if self.psf is None:
            return self
        with _device_in_use:
            statistics = _core.statistics(device(), digest, self.native_psf(), self.settings.native())
        return replace(self, statistics=statistics)


def _merged(*digests: bytes) -> bytes:
    return digests[0] and functools.reduce(_core.merge, digests)


def _restored_part(part: NDArray[Any], mask: NDArray[Any] | None, job: _Job) -> NDArray[Any]:
    if job.psf is None:
        return part.astype(np.float32)
    wanted = None if mask is None else samples(mask, -1)
    with _device_in_use:
        pipeline = _core.Pipeline(device(), job.settings.native())
        psf = job.native_psf().window(job.corner, part.shape[:2], job.whole[:2])
        result, _, _ = pipeline.restore(samples(part, -1), psf, wanted, job.statistics, None)
    return like(part, result, -1)


def _volume_digest(block: NDArray[Any], corner: tuple[int, ...], whole: tuple[int, ...]) -> bytes:
    return _core.volume_digest(voxels(block), corner, whole)


def _restored_block(block: NDArray[Any], mask: NDArray[Any] | None, job: _Job) -> NDArray[Any]:
    wanted = None if mask is None else samples(mask[0], None)
    with _device_in_use:
        pipeline = _core.Pipeline(device(), job.settings.native())
        result = pipeline.restore_volume(voxels(block), job.native_psf(), wanted, job.statistics, None)
    return like(block, result, -1)
