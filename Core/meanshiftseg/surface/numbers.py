"""The numbers of a finished surface, and the doubts that they raise."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.volume import Image, Volume
from meanshiftseg.measurement.compact import channel_names, measure_compact
from meanshiftseg.measurement.intensity import touches_fill
from meanshiftseg.measurement.statistics import ellipsoid_measurements, median_of, with_unit
from meanshiftseg.mesh.triangles import Mesh
from meanshiftseg.model.reasons import Code, Reason
from meanshiftseg.surface.result import Surface
from meanshiftseg.surface.spots import spot_measurements
from meanshiftseg.translation import tr as _

_BAND = 0.2
_MAX_SATURATED_SHARE = 0.05


def measured(image: Volume, surface: Surface, channels: Sequence[Image]) -> Surface:
    if not (surface.ellipsoid and surface.outline):
        return surface
    volumes = list(map(Volume.of, channels))
    measurements = measure_compact(image, surface.region, channels=volumes)
    measurements |= spot_measurements(image, surface.region, volumes, surface.parameters)
    if not image.grid.is_plane:
        measurements |= ellipsoid_measurements(surface.ellipsoid, image.unit)
        measurements |= _curvature(surface.outline, surface.ellipsoid.mean_radius, image.unit)
    measurements[with_unit("rough_radius", image.unit)] = surface.parameters.radius or np.nan
    if surface.aperture_sine:
        measurements["na_over_index"] = surface.aperture_sine
    if touches_fill(image, surface.region):
        surface = surface.doubted(Reason(Code.TOUCHES_FILL))
    for reason in _saturations(measurements, volumes):
        surface = surface.doubted(reason)
    return replace(surface, measurements=measurements)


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
        measurements[with_unit(f"local_radius_{band}", unit)] = median_of(np.sort(radii))
        measurements[f"regular_share_{band}"] = float(regular / max(regular + sharp, 1))
    return measurements


def _saturations(measurements: Mapping[str, float], channels: Sequence[Volume]) -> Iterator[Reason]:
    names = {f"saturated_share_{name}": name for name in channel_names(channels)} or {"saturated_share": _("The image")}
    for key, name in names.items():
        if (share := measurements.get(key, 0)) > _MAX_SATURATED_SHARE:
            yield Reason(Code.SATURATED, {"channel": str(name), "percent": 100 * share})
