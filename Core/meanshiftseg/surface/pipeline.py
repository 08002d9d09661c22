"""The surface pipeline, as every interface calls it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import SimpleITK as sitk

from meanshiftseg.errors import InputError
from meanshiftseg.geometry.arrays import Floats, Point
from meanshiftseg.geometry.volume import Image, Volume
from meanshiftseg.measurement.compact import equivalent_ellipsoid, measure_compact
from meanshiftseg.measurement.statistics import ellipsoid_measurements
from meanshiftseg.mesh.deform import deform_radially
from meanshiftseg.mesh.voxels import voxels_inside
from meanshiftseg.model.neighbours import settle
from meanshiftseg.model.result import CANCELLED_REASON, Status
from meanshiftseg.model.seeds import check_seed_count, checked_point
from meanshiftseg.runtime.threads import Progress, map_in_threads
from meanshiftseg.surface.forces import Forces, force_field
from meanshiftseg.surface.inputs import SurfaceParameters
from meanshiftseg.surface.locate import locate
from meanshiftseg.surface.result import Surface

_DEFAULTS = SurfaceParameters()


def segment_surface(image: Image, seed: Point, *, initial: "Image | None" = None, **options: Any) -> Surface:
    return segment_surfaces(image, [seed], **options)[0]


def segment_surfaces(
    image: Image,
    seeds: Sequence[Point] | None = None,
    *,
    radii: Sequence[float | None] | None = None,
    obstacles: Sequence[Image] = (),
    channels: Sequence[Image] = (),
    parameters: SurfaceParameters = _DEFAULTS,
    progress: Progress | None = None,
    **settings: Any,
) -> list[Surface]:
    parameters = parameters.updated(settings)
    volume = Volume.of(image)
    volume = replace(volume, unit=parameters.unit or volume.unit)
    if seeds is None:
        raise InputError("Give seeds.")
    check_seed_count(seeds)
    points = [checked_point(seed, volume.grid) for seed in seeds]

    def segment(n: int) -> Surface:
        own = replace(parameters, radius=(radii and radii[n]) or parameters.radius or 6 * volume.grid.spacing_kji.max())
        blob = locate(volume.axial(), points[n], own.radius, own.polarity)
        if blob is None:
            return Surface.failure(volume, points[n], "There is no object at the seed.")
        return _outline(volume, points[n], force_field(volume.axial(), blob, own), own)

    found = map_in_threads(segment, range(len(points)), progress)
    surfaces = [each or Surface.failure(volume, seed, CANCELLED_REASON) for each, seed in zip(found, points)]
    return _finished(volume, surfaces, obstacles, channels)


def resmooth(image, surfaces, smoothness, *, obstacles=(), channels=(), progress=None):
    volume = replace(Volume.of(image), unit=surfaces[0].unit)
    again = [
        _outline(volume, s.seed, s.forces, replace(s.parameters, smoothness=smoothness)) if s.forces else s
        for s in surfaces
    ]
    return _finished(volume, again, obstacles, channels)


def field_image(surface: Surface) -> sitk.Image:
    cells = surface.forces.cells
    vectors = np.tensordot(surface.forces.vectors, cells.steps_lps / cells.spacing_kji, (0, 1))
    return Volume(vectors.astype(np.float32), cells, surface.unit).to_image()


def _outline(volume: Volume, seed: Floats, forces: Forces, parameters: SurfaceParameters) -> Surface:
    mesh, _ = deform_radially(forces.start, forces.vectors, parameters.smoothness)
    mesh = mesh.mapped(forces.cells.steps_lps, forces.cells.origin_lps)
    region = replace(voxels_inside(mesh, volume.grid), unit=volume.unit)
    if not region.voxels.any():
        return Surface.failure(volume, seed, "The surface collapsed.")
    return Surface(
        seed=seed,
        status=Status.ACCEPTED,
        region=region,
        ellipsoid=equivalent_ellipsoid(region),
        parameters=parameters,
        outline=mesh,
        forces=forces,
    )


def _finished(volume, surfaces, obstacles, channels):
    return [
        replace(
            s,
            measurements=measure_compact(volume, s.region, channels=channels)
            | ellipsoid_measurements(s.ellipsoid, s.unit),
        )
        if s.ellipsoid
        else s
        for s in settle(volume, surfaces, obstacles)
    ]
