"""Peer methods for nuclei. Each takes (image, clicks, radius) and returns labels, label i + 1 for click i."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from skimage import feature, filters, segmentation


def _smooth(image, sigma):
    return ndimage.gaussian_filter(
        sitk.GetArrayFromImage(image).astype("f4"), sigma / np.array(image.GetSpacing()[::-1])
    )


def _markers(image, clicks):
    markers = np.zeros(image.GetSize()[::-1], np.int32)
    for label, click in enumerate(clicks, 1):
        markers[image.TransformPhysicalPointToIndex(click)[::-1]] = label
    return markers


def otsu_watershed(image, clicks, radius):
    """Otsu's mask, split among the clicks by watershed."""
    smooth = _smooth(image, radius / 8)
    return segmentation.watershed(
        -_smooth(image, radius / 3), _markers(image, clicks), mask=smooth > filters.threshold_otsu(smooth)
    )


def edge_watershed(image, clicks, radius):
    """Watershed on the gradient, with a dab at each click and background beyond 2.2 radii of every click."""
    spacing, markers = np.array(image.GetSpacing()[::-1]), _markers(image, clicks)
    distance, nearest = ndimage.distance_transform_edt(markers == 0, sampling=spacing, return_indices=True)
    markers = np.where(distance <= radius / 2, markers[tuple(nearest)], 0)
    markers[distance > 2.2 * radius] = len(clicks) + 1
    edges = np.linalg.norm(np.gradient(_smooth(image, radius / 8), *spacing), axis=0)
    return segmentation.watershed(edges, markers) % (len(clicks) + 1)


def geodesic_contour(image, clicks, radius):
    """ITK's geodesic active contour, from a ball of the given radius at each click."""
    labels = np.zeros(image.GetSize()[::-1], np.int32)
    reach = np.ceil(2.2 * radius / np.array(image.GetSpacing())).astype(int)
    for label, click in enumerate(clicks, 1):
        index = np.array(image.TransformPhysicalPointToIndex(click))
        box = tuple(slice(int(max(i - r, 0)), int(i + r + 1)) for i, r in zip(index, reach, strict=True))
        crop = image[box]
        spacing = np.array(crop.GetSpacing()[::-1])
        edges = np.linalg.norm(np.gradient(_smooth(crop, radius / 8), *spacing), axis=0)
        start = ndimage.distance_transform_edt(_markers(crop, [click]) == 0, sampling=spacing) - radius
        pair = [
            sitk.GetImageFromArray(a.astype("f4"))
            for a in (start / spacing.min(), 1 / (1 + (edges / edges.mean()) ** 2))
        ]
        for each in pair:
            each.SetSpacing((spacing / spacing.min())[::-1].tolist())
        front = sitk.GeodesicActiveContourLevelSet(*pair, 0.002, 0.1, 0.3, 4.0, 300)
        labels[box[::-1]][sitk.GetArrayFromImage(front) < 0] = label
    return labels


def voronoi_otsu(image, radius):
    """No clicks: blob maxima inside an Otsu mask, split by watershed."""
    coarse, fine = _smooth(image, radius / 2), _smooth(image, radius / 8)
    mask = fine > filters.threshold_otsu(fine)
    peaks = feature.peak_local_max(coarse, labels=mask.astype(int), exclude_border=False)
    markers = np.zeros(mask.shape, np.int32)
    markers[tuple(peaks.T)] = np.arange(len(peaks)) + 1
    return segmentation.watershed(-coarse, markers, mask=mask)
