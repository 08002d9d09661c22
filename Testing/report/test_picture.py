import base64
import io
import re
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import pytest

from meanshiftseg.model.reasons import Code, Reason
from meanshiftseg.model.result import Result
from meanshiftseg.report.picture import draw
from support.runs import DIRECTIONS, ball_result, noise_volume


def panels(svg):
    """For each plane: its pixels, the matrix that places them, and the outline's corners in pixels."""
    for group in ElementTree.fromstring(svg).findall("{*}svg/{*}g"):
        pixels = np.asarray(PIL.Image.open(io.BytesIO(base64.b64decode(group[0].get("href").partition(",")[2]))))
        corners = np.array(re.findall(r"M(\d+) (\d+)", group[1].get("d")), int)
        yield pixels, np.array(group.get("transform")[7:-1].split(), float), corners


@pytest.mark.parametrize("orientation", DIRECTIONS)
def test_the_outline_lies_around_the_object_in_the_middle_of_each_plane(orientation):
    volume = noise_volume(orientation)
    result = ball_result(volume, (5, 8, 14), 4)
    volume = volume.with_voxels(np.where(result.region.on(volume.grid).voxels, 300, -1000))
    drawn = list(panels(draw(volume, result, is_lung=True)))
    assert len(drawn) == 3
    for pixels, (x_scale, _, _, y_scale, left, top), corners in drawn:
        bright = np.argwhere(pixels > 128)[:, ::-1]
        np.testing.assert_array_equal([corners.min(0), corners.max(0)], [bright.min(0), bright.max(0) + 1])
        assert (bright.mean(0) + 0.5) * (x_scale, y_scale) + (left, top) == pytest.approx((100, 100), abs=1)


@pytest.mark.parametrize("orientation", ["axial", "flipped", "left-handed", "sagittal"])
def test_a_scan_is_shown_as_radiologists_expect(orientation):
    """The patient's left is on the right, the back is down or to the right, and the head is up."""
    volume = noise_volume(orientation)
    result = ball_result(volume, (6, 10, 12))
    offsets_lps = volume.grid.to_lps(np.moveaxis(np.indices(volume.grid.shape), 0, -1)) - result.seed
    volume = volume.with_voxels(np.where((offsets_lps > -0.01).all(axis=-1), 300, -1000))
    sides = []
    for pixels, (x_scale, _, _, y_scale, left, top), _ in panels(draw(volume, result, is_lung=True)):
        center = (np.argwhere(pixels > 128).mean(0)[::-1] + 0.5) * (x_scale, y_scale) + (left, top)
        sides.append(np.sign(center - 100).tolist())
    assert sides == [[1, 1], [1, -1], [1, -1]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [np.nan, np.inf, 7.0])
def test_a_blank_image_can_be_drawn(value):
    volume = noise_volume(unit=None)
    volume = volume.with_voxels(np.full(volume.grid.shape, value))
    assert all(
        np.ptp(pixels) == 0 for pixels, _, _ in panels(draw(volume, ball_result(volume, (5, 8, 14)), is_lung=False))
    )


def test_a_failure_outside_the_image_shows_the_nearest_part():
    volume = noise_volume()
    failure = Result.failure(volume, np.array([500.0, 0, 0]), Reason(Code.GONE))
    assert [len(corners) for _, _, corners in panels(draw(volume, failure, is_lung=True))] == [0, 0, 0]
