import dask.array as da
import numpy as np
import pytest
import zarr
from conftest import psnr

import unsmear

OPTICS, VOXEL = "confocal:1.4,520", (70, 200)


@pytest.fixture(scope="module")
def stack():
    """Small blobs on an offset, and the same as the microscope sees them."""
    random = np.random.default_rng(0)
    taps = unsmear.microscope_psf(OPTICS, VOXEL, (8, 12, 12)).taps
    points = 3000.0 * (random.random((56, 96, 104)) < 1e-3)
    truth = sum(np.roll(points, offset, (0, 1, 2)) for offset in np.ndindex(2, 3, 3))
    padded = np.pad(taps, [(0, whole - own) for whole, own in zip(truth.shape, taps.shape, strict=True)])
    response = np.fft.fftn(np.roll(padded, [-(length // 2) for length in taps.shape], (0, 1, 2)))
    light = np.fft.ifftn(np.fft.fftn(truth) * response).real
    return truth + 100, (random.poisson(light + 4) + 96).astype(np.uint16), taps


def test_a_stack_is_restored_by_its_optics_or_by_an_array(stack):
    truth, blurred, taps = stack
    result = unsmear.restore_volume(blurred, OPTICS, voxel=VOXEL)
    assert (result.shape, result.dtype) == (blurred.shape, np.float32)
    assert psnr(result, truth) > psnr(blurred, truth) + 2
    assert result.sum(dtype=float) == pytest.approx(blurred.sum(dtype=float), rel=0.01)
    assert np.array_equal(
        unsmear.restore(blurred, unsmear.Psf(taps), iterations=4),
        unsmear.restore_volume(blurred, unsmear.Psf(taps), iterations=4),
    )


def test_a_measured_psf_is_repaired(stack):
    taps = stack[2]
    bead = np.pad(1e5 * taps, [(0, 6), (4, 0), (0, 0)]) + 100
    with pytest.warns(UserWarning) as notes:
        found = unsmear.bead_psf(bead).taps
    assert ["centred" in str(notes[0].message), "background" in str(notes[1].message)] == [True, True]
    assert found.max() == found[tuple(length // 2 for length in found.shape)]
    assert found.max() == pytest.approx(taps.max(), rel=0.02)


def test_zarr_to_zarr_gives_the_whole(stack, tmp_path):
    _, blurred, taps = stack
    mask = np.tile(np.arange(104) > 5, (96, 1))
    da.from_array(blurred, (32, 48, 56)).to_zarr(tmp_path / "in.zarr")
    result = unsmear.restore_volume(da.from_zarr(tmp_path / "in.zarr"), unsmear.Psf(taps), mask=mask)
    result.to_zarr(tmp_path / "out.zarr")
    chunked = zarr.open(tmp_path / "out.zarr")[:]
    whole = unsmear.restore_volume(blurred, unsmear.Psf(taps), mask=mask)
    assert psnr(chunked / whole.max(), whole / whole.max()) > 50
    assert np.array_equal(chunked[..., :6], blurred[..., :6])


def test_what_is_missing_is_named(stack):
    with pytest.raises(ValueError, match="voxel="):
        unsmear.restore_volume(stack[1], OPTICS)
    with pytest.raises(ValueError, match=r"\[Z, Y, X\]"):
        unsmear.restore_volume(stack[1][0], stack[2])
