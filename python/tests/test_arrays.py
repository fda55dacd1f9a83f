import os
import signal
import subprocess
import threading

import numpy as np
import pytest
from conftest import psnr, scene

import unsmear


def quick(image, **options):
    return unsmear.restore(image, "disk:2", "wiener", **options)


def test_the_result_is_the_commands(pair, tmp_path):
    truth, image = pair
    np.save(tmp_path / "in.npy", 900 * image)
    line = [os.environ.get("UNSMEAR", "unsmear"), "restore", "in.npy", "--psf", "disk:2", "-o", "out.npy"]
    subprocess.run(line, cwd=tmp_path, check=True)
    result = unsmear.restore(900 * image, "disk:2")
    assert np.array_equal(result, np.load(tmp_path / "out.npy"))
    assert psnr(result / 900, truth) > psnr(image, truth) + 5


def test_any_type_byte_order_and_strides(pair):
    whole = np.round(3000 * pair[1] + 100)
    expected = quick(whole, noise=15)
    fortran, spaced = np.asfortranarray(whole), np.repeat(whole[::-1], 2, 1)[::-1, ::2]
    for image in [
        *(whole.astype(kind) for kind in (">f8", ">i2", "<i8", "u4")),
        fortran,
        spaced,
        whole.tolist(),
    ]:
        assert psnr(quick(image, noise=np.float32(15)) / 3000, expected / 3000) > 80


def test_channels_lie_on_any_axis(pair):
    image = np.stack([pair[1], pair[1].T, 1 - pair[1]], -1)
    first = quick(np.moveaxis(image, -1, 0), channel_axis=0)
    assert np.array_equal(np.moveaxis(first, 0, -1), quick(image))
    with pytest.raises(ValueError, match="channel_axis"):
        quick(np.moveaxis(image, -1, 0))


def test_masked_samples_are_unseen_and_kept(pair):
    image = np.ma.array(pair[1].copy(), mask=False)
    image[40, 50] = 1e9
    image[40, 50] = np.ma.masked
    result = quick(image)
    assert np.array_equal(result.mask, image.mask) and result.data[40, 50] == 1e9
    assert psnr(result.filled(0), np.where(image.mask, 0, quick(pair[1]))) > 45


def test_a_psf_is_repaired_with_a_warning_unless_wrapped(pair):
    taps = np.pad(unsmear.Psf.shape("disk:2").taps, 4)
    with pytest.warns(UserWarning, match="background"):
        repaired = unsmear.restore(pair[1], taps + 1, "wiener")
    assert psnr(repaired, quick(pair[1])) > 60
    assert psnr(unsmear.blur(pair[0], unsmear.Psf(taps + 1)), pair[1]) < 30


def test_the_psf_is_found_or_the_image_is_left(pair):
    assert unsmear.estimate_psf(pair[1], "disk").shape.startswith(("disk:2", "disk:1.9"))
    with pytest.warns(UserWarning, match="left as it is"):
        assert np.array_equal(unsmear.restore(pair[0]), pair[0])


def test_a_restorer_reports_and_takes_other_shapes(pair):
    restorer, shares = unsmear.Restorer("disk:2", "wiener"), []
    assert np.array_equal(restorer(pair[1], shares.append), quick(pair[1]))
    assert shares[-1] == 1 and restorer.report["noise"] == pytest.approx(0.005, rel=0.3)
    assert restorer(pair[1][:, 1:]).shape == (96, 95)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "magic"}, "richardson-lucy"),
        ({"strenght": 2}, "strength"),
        ({"noise": -1}, "noise must be"),
        ({"gain": float("nan")}, "finite"),
        ({"psf": "gauss:2"}, "not a PSF shape"),
        ({"psf": np.zeros((3, 3))}, "all zeros"),
        ({"weights": b"none"}, "safetensors"),
        ({"image": np.zeros((0, 9))}, "empty"),
        ({"image": np.zeros(9)}, "two axes"),
    ],
)
def test_bad_input_names_its_cause(pair, options, cause):
    with pytest.raises(ValueError, match=cause):
        unsmear.restore(**{"image": pair[1], "psf": "disk:2", **options})


def test_another_thread_runs_and_can_interrupt(pair):
    started, shares = threading.Event(), []
    interrupter = threading.Thread(target=lambda: (started.wait(), signal.raise_signal(signal.SIGINT)))
    interrupter.start()
    with pytest.raises(KeyboardInterrupt):
        started.set()
        unsmear.restore(pair[1], "disk:2", "richardson-lucy", iterations=100_000)
    interrupter.join()
    with pytest.raises(ZeroDivisionError):
        quick(pair[1], progress=lambda share: shares.append(share) or 1 / 0)
    assert len(shares) == 1


def test_trained_weights_restore(pair):
    scores, images = [], (scene(96, 96) for _ in range(3))
    small = {"crop": 48, "batch": 1, "validation_crops": 4, "read_noise": 0.05}
    weights = unsmear.train(
        images, "disk:2", from_scratch=True, steps=10, rate=0.01, progress=scores.append, **small
    )
    assert scores[-1]["loss"] < scores[0]["loss"]
    assert (
        20
        < psnr(unsmear.restore(pair[1], "disk:2", weights=weights), unsmear.restore(pair[1], "disk:2"))
        < 60
    )


def test_a_mask_says_where_and_the_confidence_comes_along(pair):
    restorer = unsmear.Restorer("disk:2", confidence=True)
    whole = restorer(pair[1])
    assert restorer.confidence.shape == whole.shape and 0 <= restorer.confidence.min() < 1
    mask = np.indices(whole.shape)[0] < 40
    assert np.array_equal(restorer(pair[1], mask=mask), np.where(mask, whole, pair[1]))
    with pytest.raises(ValueError, match="the mask has the shape"):
        restorer(pair[1], mask=mask[1:])
