"""The force fields of Keuper et al., from and to 2D or 3D images."""

import numpy as np
import SimpleITK as sitk

from meanshiftseg.errors import InputError
from meanshiftseg.flow.diffusion import Window, edge_gradient, flow, mean_shifted
from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.model.parameters import Setting

_LIMITS = {"iterations": (0, 1e6), "tolerance": (0, 1), "mu": (1e-6, 1e3), "h_s": (0, 16), "h_r": (0, 1e18)}


def gvf(edge_map: sitk.Image, iterations: int = 300, tolerance: float = 1e-4, *, mu: float = 0.15) -> sitk.Image:
    """Gradient vector flow (Xu and Prince): the edge map's gradient, spread into the space between edges.

    Parameters
    ----------
    edge_map
        A 2D or 3D scalar image that is high on edges. Its scale has no effect.
    iterations, tolerance
        Stop after so many iterations, or once one changes the vectors by less than ``tolerance`` (root mean square).
        A tolerance of 0 runs every iteration.
    mu
        The weight of smoothness along the finest axis; coarser axes follow from the spacing.

    Returns
    -------
    A float32 vector image in physical space, with lengths up to 1.
    """
    return _flow_image(edge_map, None, mu, iterations, tolerance)


def msgvf(
    edge_map: sitk.Image,
    iterations: int = 300,
    tolerance: float = 1e-4,
    *,
    mu: float = 0.15,
    h_s: float = 2.0,
    h_r: float = 0.2,
) -> sitk.Image:
    """Mean shift gradient vector flow (equation 10): weak but dense gradients outlast those of small bright spots.

    The parameters are those of ``gvf``, and the mean shift's bandwidths: ``h_s`` in pixels of the finest axis, and
    ``h_r`` as a share of the longest gradient.
    """
    _check(h_s=h_s, h_r=h_r)
    return _flow_image(edge_map, Window(h_s, h_r), mu, iterations, tolerance)


def mean_shift_filter(field: sitk.Image, iterations: int = 10, *, h_s: float = 2.0, h_r: float = 0.2) -> sitk.Image:
    """Smooth a 2D or 3D vector image and keep its discontinuities (section III-B).

    In each iteration a vector becomes the mean of those within ``h_s`` pixels of the finest axis that differ from it
    by at most ``h_r``, which is in the vectors' own unit.
    """
    _check(iterations=iterations, h_s=h_s, h_r=h_r)
    values = _pixels(field, vector=True)
    vectors = np.zeros((3, *values.shape[:-1]), np.float32)
    vectors[: field.GetDimension()] = np.moveaxis(values, -1, 0)
    shifted = mean_shifted(vectors, _spacing_kji(field), Window(h_s, h_r), iterations)
    return _vector_image(np.moveaxis(shifted[: field.GetDimension()], 0, -1), field)


def _flow_image(
    edge_map: sitk.Image, window: Window | None, mu: float, iterations: int, tolerance: float
) -> sitk.Image:
    _check(iterations=iterations, tolerance=tolerance, mu=mu)
    edges = _pixels(edge_map, vector=False)[..., 0]
    edges -= edges.min()
    spacing = _spacing_kji(edge_map)
    dimension = edge_map.GetDimension()
    gradient = edge_gradient((edges / (edges.max() or 1)).astype(np.float32), spacing)
    vectors = flow(gradient, spacing, window, mu=mu, iterations=iterations, tolerance=tolerance)
    direction = np.reshape(edge_map.GetDirection(), (dimension, dimension)).astype(np.float32)
    return _vector_image(np.tensordot(vectors[::-1][:dimension], direction, (0, 1)), edge_map)


def _check(**values: float) -> None:
    for name, value in values.items():
        Setting(name, int if name == "iterations" else float, 0, "", limits=_LIMITS[name]).checked(value)


def _pixels(image: sitk.Image, *, vector: bool) -> Floats:
    """A copy as (k, j, i, component); a 2D image has one plane."""
    expected = "2D or 3D SimpleITK image with " + ("one component per axis" if vector else "one real value per pixel")
    if not isinstance(image, sitk.Image):
        raise InputError(f"The input is a {type(image).__name__}; give a {expected}.")
    dimension = image.GetDimension()
    values = sitk.GetArrayViewFromImage(image)
    if dimension > 3 or np.iscomplexobj(values) or values.size != image.GetNumberOfPixels() * dimension**vector:
        raise InputError(f"The input is a {dimension}D image of {image.GetPixelIDTypeAsString()}; give a {expected}.")
    if not np.isfinite(values).all():
        raise InputError("The input holds NaN or infinity; replace those values first.")
    return values.astype(float).reshape(*(*image.GetSize(), 1)[2::-1], -1)


def _spacing_kji(image: sitk.Image) -> Floats:
    """The spacing along k, j and i, in which an axis of one pixel never counts as the finest."""
    spacing = np.array((*image.GetSpacing(), 0)[2::-1])
    size = np.array((*image.GetSize(), 1)[2::-1])
    return np.where(size > 1, spacing, spacing.max())


def _vector_image(vectors: Floats, like: sitk.Image) -> sitk.Image:
    image = sitk.GetImageFromArray(vectors.reshape(*like.GetSize()[::-1], -1), isVector=True)
    image.CopyInformation(like)
    return image
