"""Image deconvolution on any GPU or CPU.

>>> sharp = unsmear.restore(image, "gaussian:1.5")  # doctest: +SKIP
"""

from ._core import VERSION as __version__
from ._device import adapters, use_adapter
from ._generated import Method
from ._options import Options
from ._psf import Estimate, Psf, estimate_psf
from ._restore import Restorer, blur, restore
from ._train import TrainingOptions, train
from ._volume import bead_psf, microscope_psf, restore_volume

__all__ = [
    "Estimate",
    "Method",
    "Options",
    "Psf",
    "Restorer",
    "TrainingOptions",
    "__version__",
    "adapters",
    "bead_psf",
    "blur",
    "estimate_psf",
    "microscope_psf",
    "restore",
    "restore_volume",
    "train",
    "use_adapter",
]
