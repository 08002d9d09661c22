"""Phantoms and comparisons for the tests of the surface pipeline."""

from functools import cache

import numpy as np
import SimpleITK as sitk
from scipy import ndimage, sparse
from scipy.spatial import KDTree

from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.mesh.ellipsoids import ball
from meanshiftseg.phantoms.microscopy import (
    centred_grid,
    confocal_nuclei,
    flat_widefield_nucleus,
    nuclei_cluster,
    widefield_nucleus,
)

NUCLEUS = Ellipsoid(np.array([0.1, 0.05, 0.13]), np.eye(3), np.array([3.4, 3.0, 2.6]))

widefield = cache(widefield_nucleus)
flat = cache(flat_widefield_nucleus)
cluster = cache(nuclei_cluster)


@cache
def confocal(spacing=(0.25, 0.25, 0.5), size=(14, 14, 14)):
    return confocal_nuclei([NUCLEUS], centred_grid(size, spacing))


def noisy_image(shape):
    """A boolean array as a blurred image with photon noise, at spacing 1."""
    light = ndimage.gaussian_filter(shape * 200.0, 1) + 50
    return sitk.GetImageFromArray(np.random.default_rng(0).poisson(light).astype(np.uint16))


def bean():
    """Half a ring, and a point inside it."""
    z, y, x = np.indices((40, 60, 60)) - np.reshape((20, 24, 30), (3, 1, 1, 1))
    return (np.hypot(np.hypot(y, x) - 14, z) < 8) & (y > -6), (30, 38, 20)


def nuclei_and_a_speck():
    """Six nuclei of 3 µm radius, and one of 1.3 µm at x = 6."""
    objects = [*(ball((x, y, 0), 3) for x in (-12, -4) for y in (-8, 0, 8)), ball((6, 0, 0), 1.3)]
    return confocal_nuclei(objects, centred_grid((36, 28, 12), (0.25, 0.25, 0.5)), brightness=(1,) * 7).image


def voxels_of(result, image):
    return result.region.on(Volume.of(image).grid).voxels


def dice(first, second):
    return 2 * (first & second).sum() / max(first.sum() + second.sum(), 1)


def phantom_dice(surface, phantom, label=1):
    return dice(voxels_of(surface, phantom.image), sitk.GetArrayViewFromImage(phantom.labels) == label)


def assert_each_found_once(surfaces, phantom, least_dice=0.93):
    labels = range(1, len(phantom.seeds) + 1)
    assert len(surfaces) == len(labels)
    assert min(max(phantom_dice(surface, phantom, label) for surface in surfaces) for label in labels) > least_dice
    assert sum(voxels_of(surface, phantom.image).astype(int) for surface in surfaces).max() == 1


def enclosed_volume(mesh):
    """Negative for a mesh that is inside out."""
    return np.linalg.det((mesh.vertices - mesh.vertices.mean(axis=0))[mesh.triangles]).sum() / 6


def is_closed(mesh):
    """Every edge is used once in each direction."""
    edges = sparse.csr_array(mesh.adjacency)
    return (edges.data == 1).all() and (edges != edges.T).nnz == 0


def edge_lengths(mesh):
    starts, ends = mesh.adjacency.nonzero()
    return np.linalg.norm(mesh.vertices[starts] - mesh.vertices[ends], axis=1)


def crosses_itself(mesh):
    """Whether any edge passes through a triangle with which it shares no vertex."""
    edges = np.column_stack(sparse.triu(mesh.adjacency).nonzero())
    middles, centroids = KDTree(mesh.vertices[edges].mean(axis=1)), KDTree(mesh.vertices[mesh.triangles].mean(axis=1))
    near = middles.sparse_distance_matrix(centroids, 1.2 * edge_lengths(mesh).max(), output_type="ndarray")
    edges, triangles = edges[near["i"]], mesh.triangles[near["j"]]
    apart = (edges[:, :, None] != triangles[:, None]).all(axis=(1, 2))
    (p, q), (a, b, c) = mesh.vertices[edges[apart].T], mesh.vertices[triangles[apart].T]

    def side(*corners):
        return np.sign(np.linalg.det(np.stack(corners[1:], axis=1) - corners[0][:, None]).round(12))

    pierces = np.abs(side(p, q, a, b) + side(p, q, b, c) + side(p, q, c, a)) == 3
    return bool((pierces & (side(a, b, c, p) * side(a, b, c, q) < 0)).any())
