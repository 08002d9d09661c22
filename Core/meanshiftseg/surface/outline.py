"""From a force field to a finished surface: its mesh, voxels, status and measurements."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.volume import Image, Volume
from meanshiftseg.measurement.compact import equivalent_ellipsoid, measure_compact
from meanshiftseg.measurement.statistics import ellipsoid_measurements, with_unit
from meanshiftseg.mesh.deform import Rest, deform_freely, deform_radially
from meanshiftseg.mesh.ellipsoids import ellipsoid_mesh
from meanshiftseg.mesh.triangles import Mesh
from meanshiftseg.mesh.voxels import contour, voxels_inside
from meanshiftseg.model.reasons import Code, Reason
from meanshiftseg.model.result import Status
from meanshiftseg.surface.forces import Forces
from meanshiftseg.surface.inputs import SurfaceParameters
from meanshiftseg.surface.patch import covering_cells, occupancy
from meanshiftseg.surface.result import Surface

_MIN_VOXELS = 8
_SIZE_FACTOR = 2.0
"""A surface whose radius is this many times off the expected one has collapsed or leaked."""
_MAX_ASTRAY_SHARE = 0.1
_MAX_MISSING_SHARE = 0.02
_SEED_REACH = 1.1
_BAND = 0.2
_MESH_CELLS_PER_RADIUS = 8


def outline(image: Volume, seed: Floats, forces: Forces, parameters: SurfaceParameters) -> Surface:
    """The surface at rest in ``forces``, not yet measured."""
    field = forces.vectors.astype(np.float32)
    if isinstance(forces.start, Ellipsoid):
        rest = deform_radially(forces.start, field, parameters.smoothness)
    else:
        rest = deform_freely(forces.start, field, parameters.smoothness)
    mesh = rest.mesh and rest.mesh.mapped(forces.cells.steps_lps, forces.cells.origin_lps)
    region = mesh and replace(voxels_inside(mesh, image.grid).trimmed(), unit=image.unit)
    if not region or np.count_nonzero(region.voxels) < _MIN_VOXELS:
        return Surface.failure(image, seed, Reason(Code.COLLAPSED))
    surface = Surface(
        seed=seed,
        status=Status.ACCEPTED,
        region=region,
        ellipsoid=equivalent_ellipsoid(region),
        parameters=parameters,
        outline=mesh,
        forces=forces,
    )
    for reason in _doubts(image, surface, forces, rest):
        surface = surface.doubted(reason)
    return surface


def measured(image: Volume, surface: Surface, channels: Sequence[Image]) -> Surface:
    if not (surface.ellipsoid and surface.outline):
        return surface
    measurements = (
        measure_compact(image, surface.region, channels=channels)
        | ellipsoid_measurements(surface.ellipsoid, image.unit)
        | _curvature(surface.outline, surface.ellipsoid.mean_radius, image.unit)
    )
    return replace(surface, measurements=measurements)


def mesh_around(region: Volume) -> Mesh:
    """A smooth closed mesh in LPS around a boolean mask that is not empty, such as one edited by hand."""
    region = region.trimmed()
    ellipsoid = equivalent_ellipsoid(region)
    cell = max(ellipsoid.mean_radius / _MESH_CELLS_PER_RADIUS, region.grid.spacing_kji.min() / 2)
    cells = covering_cells(region.grid, max(cell, np.cbrt(region.grid.voxel_volume * region.voxels.size) / 60))
    cells = cells.crop(tuple(slice(-2, length + 2) for length in cells.shape))
    mesh = contour(occupancy(region, cells))
    return mesh.mapped(cells.steps_lps, cells.origin_lps) if mesh else ellipsoid_mesh(ellipsoid)


def height_bands(mesh: Mesh) -> dict[str, Floats]:
    """The local radii in the lowest and in the central fifth of a mesh's height (section V of the paper)."""
    heights = (mesh.vertices[:, 2] - mesh.vertices[:, 2].min()) / np.ptp(mesh.vertices[:, 2])
    radii = mesh.local_radii()
    return {"lower": radii[heights <= _BAND], "central": radii[np.abs(heights - 0.5) <= _BAND / 2]}


def _curvature(mesh: Mesh, radius: float, unit: str | None) -> dict[str, float]:
    """The paper's radii of 1 to 3 µm and under 1 µm, for nuclei of 2 µm, are taken relative to ``radius``."""
    measurements = {}
    for band, radii in height_bands(mesh).items():
        regular = (np.abs(radii / radius - 1) <= 0.5).sum()
        sharp = (radii < radius / 2).sum()
        measurements[with_unit(f"local_radius_{band}", unit)] = float(np.median(radii)) if len(radii) else np.nan
        measurements[f"regular_share_{band}"] = float(regular / max(regular + sharp, 1))
    return measurements


def _doubts(image: Volume, surface: Surface, forces: Forces, rest: Rest) -> Iterator[Reason]:
    assert surface.ellipsoid
    assert surface.parameters.radius
    size = surface.ellipsoid.mean_radius / surface.parameters.radius
    box = image.grid.box_of(surface.region.grid)
    if any(part.start == 0 or part.stop == length for part, length in zip(box, image.grid.shape, strict=True)):
        yield Reason(Code.TOUCHES_BORDER)
    elif size < 1 / _SIZE_FACTOR:
        yield Reason(Code.TOO_SMALL)
    if np.isnan(image.voxels[box][surface.region.voxels]).mean() > _MAX_MISSING_SHARE:
        yield Reason(Code.MISSING_VALUES)
    if size > _SIZE_FACTOR:
        yield Reason(Code.TOO_LARGE)
    elif not forces.blob.is_clear:
        yield Reason(Code.UNCLEAR_EDGE)
    is_radial = isinstance(forces.start, Ellipsoid)
    if is_radial and max(rest.strained_share, forces.blob.open_share) > _MAX_ASTRAY_SHARE:
        yield Reason(Code.GOES_ON)
    if not rest.converged:
        yield Reason(Code.NOT_CONVERGED)
    if is_radial and surface.ellipsoid.relative_distance(surface.seed) > _SEED_REACH:
        yield Reason(Code.SEED_OUTSIDE)
