"""Between users' arrays and the library's: contiguous float32, with the channels last."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float32]


def channel_axis_of(shape: tuple[int, ...], channel_axis: int | None) -> int | None:
    if len(shape) not in (2, 3) or (len(shape) == 2 and channel_axis is not None):
        raise ValueError(f"an image has two axes, or three with channels, but this has the shape {shape}")
    if len(shape) == 3 and channel_axis is None:
        if shape[-1] > 4:
            raise ValueError(
                f"say with channel_axis which axis of {shape} holds the planes, or give a z-stack its 3-D PSF"
            )
        return -1
    return channel_axis


def samples(image: ArrayLike, channel_axis: int | None) -> tuple[Array, float | None]:
    """The values with NaN where they are masked, and the greatest of their type if they are whole."""
    array = np.asanyarray(image)
    if array.dtype.kind not in "buif":
        raise TypeError(f"an image must hold real numbers, not {array.dtype}")
    greatest = float(np.iinfo(array.dtype).max) if array.dtype.kind in "ui" else None
    axis = channel_axis_of(array.shape, channel_axis)
    if np.ma.isMaskedArray(array):
        array = np.ma.filled(array.astype(np.float32), np.nan)
    planes = array[..., None] if axis is None else np.moveaxis(array, axis, -1)
    return np.require(planes, np.float32, ["C", "A", "E"]), greatest


def like(image: ArrayLike, result: Array, channel_axis: int | None) -> NDArray[Any]:
    """A result with the image's axes and mask."""
    axis = channel_axis_of(np.shape(image), channel_axis)
    result = result[..., 0] if axis is None else np.moveaxis(result, -1, axis)
    if not isinstance(image, np.ma.MaskedArray):
        return result
    np.copyto(result, image.data, where=image.mask)
    return np.ma.MaskedArray(result, image.mask.copy())


def shares(mask: Any, shape: tuple[int, ...]) -> Any:
    """A mask as [H, W, 1], from 0 to 1, for an image of [H, W, C]. A Dask array stays lazy."""
    if mask.shape != shape[:2]:
        raise ValueError(f"the mask has the shape {mask.shape}, but the image's pixels {shape[:2]}")
    # Whole numbers have their white at the type's greatest, unless they are only zeros and ones.
    is_whole = mask.dtype.kind in "ui"
    white = 1.0 + (mask.max() > 1) * (np.iinfo(mask.dtype).max - 1.0) if is_whole else 1.0
    return (mask[..., None] / white).astype(np.float32)


def most_contrast(frames: Any) -> Any:
    """The frame of [H, W, T] that a series goes by, as [H, W, 1]. A Dask array stays lazy."""
    contrasts = np.nan_to_num(np.nanvar(frames, axis=(0, 1)))
    return frames[..., contrasts.argmax()[None]]
