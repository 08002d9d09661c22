"""Peer methods for nodules. Each takes (image, click, truth) and returns a boolean array."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage


def distances_from(image, point):
    index = image.TransformPhysicalPointToContinuousIndex(point)[::-1]
    axes = [
        (np.arange(n) - i) * s for n, i, s in zip(image.GetSize()[::-1], index, image.GetSpacing()[::-1], strict=True)
    ]
    return np.sqrt(sum(axis**2 for axis in np.ix_(*axes)))


def growcut_filter(image, click, truth):
    """Slicer's vtkImageGrowCutSegment, painted as a careful user would: a dab, and background 3 mm clear all round."""
    import slicer
    from vtkmodules.util.numpy_support import numpy_to_vtk
    from vtkmodules.vtkCommonDataModel import vtkImageData

    def as_vtk(array):
        padded, data = np.pad(array, 1, "edge"), vtkImageData()  # the filter leaves the outermost voxels unlabelled
        data.SetDimensions(padded.shape[::-1])
        data.SetSpacing(image.GetSpacing())
        data.GetPointData().SetScalars(numpy_to_vtk(padded.ravel(), deep=True))
        return data

    center = image.TransformContinuousIndexToPhysicalPoint(np.argwhere(truth).mean(axis=0)[::-1].tolist())
    around, near = distances_from(image, center), distances_from(image, click)
    strokes = np.where(near <= max(1.5, near.min()), 1, 2 * (around > around[truth].max() + 3)).astype(np.int16)
    grow = slicer.vtkImageGrowCutSegment()
    grow.SetIntensityVolume(as_vtk(sitk.GetArrayFromImage(image)))
    grow.SetSeedLabelVolume(as_vtk(strokes))
    return grow


def growcut(image, click, truth):
    grow = growcut_filter(image, click, truth)
    grow.Update()
    labels = np.array(grow.GetOutput().GetPointData().GetScalars())
    return labels.reshape(np.add(truth.shape, 2))[1:-1, 1:-1, 1:-1] == 1


def threshold_and_opening(image, click, truth):
    """One click: a half-height threshold, one opening, and the clicked piece within 20 mm."""
    voxels, near = sitk.GetArrayFromImage(image), distances_from(image, click)
    above = (voxels > min(-500, (voxels[near <= max(1.5, near.min())].mean() - 850) / 2)) & (near < 20)
    opened = ndimage.binary_opening(above)
    labels = ndimage.label(opened if opened[near <= max(2, near.min())].any() else above)[0]
    return labels == labels[labels > 0][near[labels > 0].argmin()] if labels.any() else labels > 0
