"""Figures 1 and 2 of Keuper et al.: a blurred disc with a spot inside it, one on its edge and one outside."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import meanshiftseg as ms

CENTER, RADIUS = np.array((60, 52)), 32
INNER, ON_EDGE, OUTER = (66, 44), (28, 52), (60, 104)
PIXELS = np.argwhere(np.ones((120, 120)))


def distances(points, center):
    return np.linalg.norm(points - np.array(center), axis=-1)


@pytest.fixture(scope="module")
def destinations():
    """For GVF and for MSGVF, with the figures' parameters, where the streamline from each pixel ends."""
    toy = ndimage.gaussian_filter((distances(PIXELS, CENTER) < RADIUS).reshape(120, 120) * 1.0, 2)
    for spot, brightness in ((INNER, 0.25), (ON_EDGE, 0.6), (OUTER, 1.0)):
        toy += brightness * np.exp(-(distances(PIXELS, spot) ** 2) / 8).reshape(120, 120)
    edges = sitk.GetImageFromArray(ndimage.gaussian_gradient_magnitude(toy, 1.5))
    return [follow(field) for field in (ms.gvf(edges, 300, 0), ms.msgvf(edges, 100, 0, h_s=6))]


def follow(field):
    vectors, points = np.moveaxis(sitk.GetArrayFromImage(field), -1, 0)[::-1], PIXELS.astype(float)
    for _ in range(200):
        step = np.array([ndimage.map_coordinates(each, points.T, order=1, mode="nearest") for each in vectors]).T
        points += 0.5 * step / (np.linalg.norm(step, axis=1, keepdims=True) + 1e-30)
    return points


def test_the_inner_spot_loses_its_basin(destinations):
    plain, shifted = ((distances(ends, INNER) < 7).sum() for ends in destinations)
    assert plain > 200
    assert shifted < plain / 10


def test_the_outer_spot_keeps_a_smaller_basin(destinations):
    plain, shifted = ((distances(ends, OUTER) < 7).sum() for ends in destinations)
    assert 0 < shifted < 0.9 * plain


def test_the_edge_stays_and_captures_more(destinations):
    plain, shifted = (np.abs(distances(ends, CENTER) - RADIUS) < 1.5 for ends in destinations)
    near_edge = (np.abs(distances(PIXELS, CENTER) - RADIUS) < 5) & (distances(PIXELS, ON_EDGE) > 12)
    assert shifted[near_edge].mean() > 0.9
    assert shifted.sum() > plain.sum()
