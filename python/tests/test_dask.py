import os
import signal
import time

import dask.array as da
import numpy as np
import pytest
import zarr
from conftest import blurred, psnr, scene
from distributed import Client

import unsmear


def test_nothing_is_read_until_asked():
    def unreadable(block):
        raise AssertionError

    image = da.zeros((900, 700, 3), chunks=(300, 300, 1)).map_blocks(
        unreadable, dtype=float, meta=np.empty((0, 0, 0))
    )
    result = unsmear.restore(image)
    assert (result.shape, result.dtype) == (image.shape, np.float32)


def test_a_series_restores_frame_by_frame(pair):
    frames = np.stack([pair[1], 100 * pair[1].T])
    result = unsmear.restore(da.from_array(frames, (1, 50, 50)), "disk:2", "wiener", channel_axis=0).compute()
    assert psnr(result[1] / 100, unsmear.restore(frames[1], "disk:2", "wiener") / 100) > 70


def test_a_cluster_gives_the_whole_though_a_worker_dies(tmp_path):
    image = blurred(scene(96, 640))
    image[20:23, 318:322] = np.nan
    da.from_array(image, (96, 160)).to_zarr(tmp_path / "in.zarr")
    result = unsmear.restore(da.from_zarr(tmp_path / "in.zarr"), "disk:2")

    def hold_the_last(block, block_id):
        while block_id[1] == 3 and not (tmp_path / "killed").exists():
            time.sleep(0.02)
        return block

    result = result.map_blocks(hold_the_last, meta=np.empty((0, 0), result.dtype))
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        names = client.run(unsmear.use_adapter, unsmear.adapters()[0])
        assert len(names) == 2
        victim = next(iter(client.run(os.getpid).values()))
        writing = client.compute(result.to_zarr(tmp_path / "out.zarr", compute=False))
        while not (writing.done() or zarr.open(tmp_path / "out.zarr").nchunks_initialized):
            time.sleep(0.02)
        os.kill(victim, signal.SIGKILL)
        assert not writing.done()
        (tmp_path / "killed").touch()
        writing.result()
    chunked, whole = zarr.open(tmp_path / "out.zarr")[:], unsmear.restore(image, "disk:2")
    assert np.array_equal(np.isnan(chunked), np.isnan(image))
    print(f"chunked and whole agree to {psnr(np.nan_to_num(chunked), np.nan_to_num(whole)):.1f} dB")
    assert psnr(np.nan_to_num(chunked), np.nan_to_num(whole)) > 50


def test_a_wrong_option_is_refused_at_once():
    with pytest.raises(ValueError, match="strength"):
        unsmear.restore(da.zeros((64, 64)), "disk:2", strength=0)


@pytest.mark.parametrize("series", [False, True])
def test_masks_and_series_are_as_for_a_whole_array(series):
    truth = scene(64, 480)
    frames = np.stack([blurred(0.3 * truth), blurred(truth)])
    mask = np.tile(np.linspace(0, 255, 480).astype(np.uint8), (64, 1))
    settings = {"channel_axis": 0, "mask": mask, "series": series}
    whole = unsmear.restore(frames, "disk:2", "wiener", **settings)
    chunked = unsmear.restore(da.from_array(frames, (1, 64, 240)), "disk:2", "wiener", **settings).compute()
    assert psnr(chunked, whole) > 50
    assert np.array_equal(chunked[..., 0], frames[..., 0])
    alone = unsmear.restore(frames[0], "disk:2", "wiener", mask=mask)
    assert np.array_equal(whole[0], alone) != series


def test_chunks_follow_a_psf_that_varies():
    shapes = [unsmear.Psf.shape(f"gaussian:{sigma}").taps for sigma in (0.5, 1, 1.5, 2)]
    grid = np.reshape([np.pad(taps, 8 - len(taps) // 2) for taps in shapes], (2, 2, 17, 17))
    truth = np.random.default_rng(0).random((60, 70)).repeat(8, 0).repeat(8, 1)
    image = unsmear.blur(truth, grid)
    options = {"method": "richardson-lucy", "iterations": 8}
    whole = unsmear.restore(image, grid, **options)
    assert psnr(unsmear.restore(da.from_array(image, 200), grid, **options).compute(), whole) > 50
    assert psnr(whole, truth) > psnr(unsmear.restore(image, grid.mean((0, 1)), **options), truth) + 1
