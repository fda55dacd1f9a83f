"""Restoring arrays."""

import json
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import like, most_contrast, samples, shares
from ._device import device
from ._generated import Method
from ._options import Options, Settings
from ._psf import PsfLike, found, given, way_to_find
from ._volume import is_volume, restored

if TYPE_CHECKING:
    import dask.array

Progress = Callable[[float], object]


class Restorer:
    """`restore` with one PSF and one set of options, for many arrays.

    It keeps the device's buffers for the last shape, so a repeated call costs only the work itself.
    """

    report: dict[str, Any] | None
    """The settings that the last call used, the automatic ones included."""
    confidence: NDArray[Any] | None
    """With `confidence=True`, how far the last call trusted each sample, from 0 to 1."""

    def __init__(
        self,
        psf: PsfLike,
        method: Method = "unified",
        noise: float | None = None,
        gain: float | None = None,
        *,
        channel_axis: int | None = None,
        series: bool = False,
        confidence: bool = False,
        **options: Unpack[Options],
    ) -> None:
        self.report = None
        self.confidence = None
        settings = {"method": method, "noise": noise, "gain": gain, "confidence": confidence, **options}
        self._options = Settings.of(settings).native()
        self._psf = given(psf, channel_axis)._native()
        self._channel_axis = channel_axis
        self._is_series = series
        self._pipeline: _core.Pipeline | None = None
        self._running = threading.Lock()

    def __call__(
        self, image: ArrayLike, progress: Progress | None = None, *, mask: ArrayLike | None = None
    ) -> NDArray[Any]:
        values, greatest = samples(image, self._channel_axis)
        wanted = None if mask is None else samples(shares(np.asarray(mask), values.shape), -1)
        gpu = device()
        with self._running:
            self._pipeline = self._pipeline or _core.Pipeline(gpu, self._options)
            statistics = None
            if self._is_series:
                reference = np.ascontiguousarray(most_contrast(values))
                statistics = self._pipeline.analyse((reference, greatest), self._psf)
            result, trust, report = self._pipeline.restore(
                (values, greatest), self._psf, wanted, statistics, progress
            )
        self.report = json.loads(report)
        self.confidence = None if trust is None else like(np.asarray(image), trust, self._channel_axis)
        return like(image, result, self._channel_axis)


@overload
def restore(
    image: "dask.array.Array",
    psf: PsfLike | None = ...,
    method: Method = ...,
    noise: float | None = ...,
    gain: float | None = ...,
    *,
    channel_axis: int | None = ...,
    mask: ArrayLike | None = ...,
    series: bool = ...,
    **options: Unpack[Options],
) -> "dask.array.Array": ...
@overload
def restore(
    image: ArrayLike,
    psf: PsfLike | None = ...,
    method: Method = ...,
    noise: float | None = ...,
    gain: float | None = ...,
    *,
    channel_axis: int | None = ...,
    mask: ArrayLike | None = ...,
    series: bool = ...,
    progress: Progress | None = ...,
    **options: Unpack[Options],
) -> NDArray[Any]: ...
def restore(
    image: Any,
    psf: PsfLike | None = None,
    method: Method = "unified",
    noise: float | None = None,
    gain: float | None = None,
    *,
    channel_axis: int | None = None,
    mask: Any = None,
    series: bool = False,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Any:
    """Deconvolves an image, and returns it as float32 in its own units, neither rounded nor clipped.

    Parameters
    ----------
    image
        [H, W], or three axes with channels, of any real type. NaN, infinite and masked samples count
        as unseen, and come back as they were. A Dask array gives a Dask array, lazily. With a PSF of
        [Z, Y, X], a z-stack is restored as by `restore_volume`.
    psf
        An array, a `Psf`, a shape such as "gaussian:1.5", or a way to find it as for `estimate_psf`.
        An array of [rows, columns, H, W] is a grid of PSFs over the frame.
        By default it is found; if none can be, the image comes back unchanged, with a warning.
    method
        To measure rather than look, prefer "richardson-lucy", "tv" or "wiener" to the networks.
    noise, gain
        The noise's variance is value / gain + noise². With neither, both are estimated; with one,
        the other kind is absent.
    channel_axis
        Which of three axes holds the channels; by default the last, if it has at most four. Three
        channels are taken as RGB, and any other number are restored one by one.
    mask
        [H, W]: restore fully where it is 1, True or its integer type's greatest, and not where it is 0.
    series
        The planes are frames, and all get the PSF and the settings of the one with the most contrast.
    progress
        Is told the share that is done, from 0 to 1. What it raises cancels the call.
    **options
        See `Options`.

    Raises
    ------
    ValueError
        If the image, the PSF or an option cannot be used.
    RuntimeError
        If the GPU fails.
    """
    settings = {"method": method, "noise": noise, "gain": gain, **options}
    if channel_axis is None and psf is not None and is_volume(image, psf):
        settings["method"] = "richardson-lucy" if method == "unified" else method
        return restored(image, psf, settings, None, mask, progress)
    if type(image).__module__.startswith("dask."):
        from ._dask import restore_lazily

        return restore_lazily(image, psf, settings, channel_axis, mask, series)
    Settings.of(settings).native()  # a wrong option should not have to wait for the search
    if way := way_to_find(psf):
        if series:
            frames = np.moveaxis(np.atleast_3d(image), -1 if channel_axis is None else channel_axis, -1)
            psf = found(most_contrast(frames), way, -1)
        else:
            psf = found(image, way, channel_axis)
    if psf is None:
        return like(image, samples(image, channel_axis)[0].copy(), channel_axis)
    restorer = Restorer(psf, method, noise, gain, channel_axis=channel_axis, series=series, **options)
    return restorer(image, progress, mask=mask)


def blur(
    image: ArrayLike,
    psf: PsfLike,
    boundary: Literal["open", "periodic"] = "open",
    *,
    channel_axis: int | None = None,
) -> NDArray[Any]:
    """Convolves an image with a PSF. Beyond an open border the nearest pixel goes on."""
    native, options = given(psf, channel_axis)._native(), Settings.of({"boundary": boundary}).native()
    return like(image, _core.blur(device(), samples(image, channel_axis), native, options), channel_axis)
