import numpy as np
import pytest

import unsmear


def psnr(a, b):
    return -10 * np.log10(np.mean((a.astype(float) - b) ** 2) + 1e-30)


def scene(height, width):
    """Boxes of many greys, brighter to the right so that no chunk has the whole's statistics."""
    random = np.random.default_rng(0)
    image = np.full((height, width), 0.5)
    for _ in range(height * width // 150):
        y, x, h, w = random.integers((0, 0, 3, 3), (height, width, 24, 24))
        image[y : y + h, x : x + w] = random.random()
    return (image * np.linspace(0.3, 1, width)).astype(np.float32)


def blurred(truth, psf="disk:2"):
    noise = np.random.default_rng(1).normal(0, 0.005, truth.shape)
    return (unsmear.blur(truth, psf) + noise).astype(np.float32)


@pytest.fixture(scope="session")
def pair():
    truth = scene(96, 96)
    return truth, blurred(truth)
