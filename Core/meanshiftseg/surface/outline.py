"""From a force field to a finished surface: its mesh, voxels and status."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.morphology import dilated
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.compact import equivalent_ellipsoid, touches_border
from meanshiftseg.mesh.deform import Rest, deform_freely, deform_radially
from meanshiftseg.mesh.ellipsoids import ellipsoid_mesh
from meanshiftseg.mesh.filling import voxels_inside
from meanshiftseg.mesh.triangles import Mesh
from meanshiftseg.mesh.voxels import contour
from meanshiftseg.model.reasons import Code, Reason
from meanshiftseg.model.result import Status
from meanshiftseg.surface import tuning
from meanshiftseg.surface.blobs import Blob
from meanshiftseg.surface.forces import Forces
from meanshiftseg.surface.inputs import SurfaceParameters
from meanshiftseg.surface.patch import covering_cells, occupancy, upright
from meanshiftseg.surface.result import Surface

_MIN_VOXELS = 8
_MIN_SLICES = 4
_SIZE_FACTOR = 2.0
"""A surface whose radius is this many times off the expected one has collapsed or leaked."""
_MAX_STRAINED_SHARE = 0.1
_MAX_OPEN_SHARE = 0.05
_OPEN_PER_HAZE = 0.3  # under blur the poles look open
_MAX_MISSING_SHARE = 0.02
_OBJECT_LEVEL = 0.75
_SEED_REACH = 1.1
_MESH_CELLS_PER_RADIUS = 8


def outline(image: Volume, seed: Floats, forces: Forces, parameters: SurfaceParameters) -> Surface:
    """The surface at rest in ``forces``, not yet measured."""
    field = forces.vectors
    if isinstance(forces.start, Ellipsoid):
        rest = deform_radially(forces.start, field, parameters.smoothness)
    else:
        rest = deform_freely(forces.start, field, parameters.smoothness)
    steps_lps = forces.cells.steps_lps.copy()
    if image.grid.is_plane:
        steps_lps[:, 0] = image.grid.steps_lps[:, 0]
    mesh = rest.mesh and rest.mesh.mapped(steps_lps, forces.cells.origin_lps)
    region = mesh and replace(voxels_inside(mesh, image.grid).trimmed(), unit=image.unit)
    if not region or np.count_nonzero(region.voxels) < _MIN_VOXELS:
        return Surface.failure(image, seed, Reason(Code.COLLAPSED))
    surface = Surface(
        seed=seed,
        status=Status.ACCEPTED,
        region=region,
        ellipsoid=equivalent_ellipsoid(region, is_plane=image.grid.is_plane),
        parameters=parameters,
        outline=mesh,
        forces=forces,
        aperture_sine=forces.aperture_sine,
    )
    for reason in _doubts(image, surface, forces, rest):
        surface = surface.doubted(reason)
    return surface


def mesh_around(region: Volume) -> Mesh:
    """A smooth closed mesh in LPS around a boolean mask that is not empty, such as one edited by hand."""
    region = region.trimmed()
    ellipsoid = equivalent_ellipsoid(region)
    cell = max(ellipsoid.mean_radius / _MESH_CELLS_PER_RADIUS, region.grid.spacing_kji.min() / 2)
    cells = covering_cells(region.grid, max(cell, np.cbrt(region.grid.voxel_volume * region.voxels.size) / 60))
    cells = cells.crop(tuple(slice(-2, length + 2) for length in cells.shape))
    mesh = contour(occupancy(region, cells))
    return mesh.mapped(cells.steps_lps, cells.origin_lps) if mesh else ellipsoid_mesh(ellipsoid)


def _is_stranded(image: Volume, region: Volume, blob: Blob) -> bool:
    """Whether the object's own level lies all around a surface, as when it began too far inside to feel the edge."""
    around = image.around(region.grid, (2, 2, 2))
    near = dilated(region.on(around.grid).voxels)
    levels = (around.voxels[dilated(near) & ~near] - blob.outside) / (blob.inside - blob.outside)
    return bool(np.count_nonzero(levels > _OBJECT_LEVEL) > len(levels) / 2)


def _slice_count(image: Volume, region: Volume) -> int:
    return region.oriented_like(upright(image).grid.steps_lps).grid.shape[0]


def _doubts(image: Volume, surface: Surface, forces: Forces, rest: Rest) -> Iterator[Reason]:
    assert surface.ellipsoid
    assert surface.parameters.radius
    size = surface.ellipsoid.mean_radius / surface.parameters.radius
    box = image.grid.box_of(surface.region.grid)
    if touches_border(image.grid, surface.region):
        yield Reason(Code.TOUCHES_BORDER)
    elif size < 1 / _SIZE_FACTOR:
        yield Reason(Code.TOO_SMALL)
    elif not image.grid.is_plane and (count := _slice_count(image, surface.region)) < _MIN_SLICES:
        yield Reason(Code.FEW_SLICES, {"count": count})
    if np.isnan(image.voxels[box][surface.region.voxels]).mean() > _MAX_MISSING_SHARE:
        yield Reason(Code.MISSING_VALUES)
    if size > _SIZE_FACTOR:
        yield Reason(Code.TOO_LARGE)
    elif not forces.blob.is_clear:
        yield Reason(Code.UNCLEAR_EDGE)
    elif forces.blob.evidence < tuning.LEAST_EVIDENCE and not forces.doubts:
        yield Reason(Code.NO_SHARP_EDGE)
    is_radial = isinstance(forces.start, Ellipsoid)
    if is_radial and (
        rest.strained_share > _MAX_STRAINED_SHARE
        or forces.blob.open_share > _MAX_OPEN_SHARE + _OPEN_PER_HAZE * forces.blob.haze
    ):
        yield Reason(Code.GOES_ON)
    length, width, _height = surface.ellipsoid.radii
    if is_radial and length > tuning.LONG_AS_TWO * width and forces.blob.waist < tuning.PINCHED_WAIST:
        yield Reason(Code.PINCHED)
    if not is_radial and _is_stranded(image, surface.region, forces.blob):
        yield Reason(Code.STRANDED)
    yield from forces.doubts
    if not rest.converged:
        yield Reason(Code.NOT_CONVERGED)
    if is_radial and surface.ellipsoid.relative_distance(surface.seed) > _SEED_REACH:
        yield Reason(Code.SEED_OUTSIDE)
