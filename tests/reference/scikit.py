"""scikit-image as a contender: unsmear evaluate --suite science --program python scikit.py METHOD.

It gets its usual settings, and a frame that is padded for it.
"""

import sys

import numpy as np
from skimage import restoration


def restore(method: str, plane: np.ndarray, psf: np.ndarray) -> np.ndarray:
    margin = max(psf.shape)
    padded = np.pad(plane.astype(float), margin, "reflect")
    if method == "wiener":
        result = restoration.wiener(padded, psf, 0.01, clip=False)
    else:
        result = restoration.richardson_lucy(padded, psf, clip=False)
    return result[margin:-margin, margin:-margin]


if __name__ == "__main__":
    method, image, psf, result = sys.argv[1:]
    planes = np.moveaxis(np.atleast_3d(np.load(image)), 2, 0)
    np.save(result, np.dstack([restore(method, plane, np.load(psf)) for plane in planes]).squeeze().astype(np.float32))
