"""Size, shape and intensity of a compact object such as a nucleus, from an image and a mask alone."""

import math
import re
from collections.abc import Sequence

import numpy as np
from scipy import special

from meanshiftseg.errors import InputError
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Image, Volume
from meanshiftseg.measurement.blur import blurred
from meanshiftseg.measurement.intensity import PLAIN_STATISTICS, Places, intensities
from meanshiftseg.measurement.statistics import point_measurements, with_unit
from meanshiftseg.translation import tr as _

_NORMAL_BLUR = 1.1  # in units of the coarsest spacing
_MAX_BLUR_VOXELS = 8
_NO_NAME = re.compile(r"(ch\d+|(mm|um|mg|hu|percent|days)[23]?)?")
"""Nothing, or what would be read as another channel's number or as a unit."""


def measure_compact(
    image: Image, mask: Image, *, unit: str | None = None, channels: Sequence[Image] = ()
) -> dict[str, float]:
    """Measure the non-zero voxels of ``mask``, a crop of the image's lattice.

    ``unit`` is that of an image that declares none. ``channels`` are further images on the same grid, whose
    intensities get keys that end in their ``channel_names``. A 2D image gives an area in place of a volume.
    """
    volume = Volume.of(image).in_unit(unit)
    region = region_in(volume, mask)
    places = Places.of(volume.grid, region)
    own = intensities(volume.voxels, places)
    measurements = {
        **(_area_measurements if volume.grid.is_plane else _volume_measurements)(region, volume.unit),
        "touches_border": float(touches_border(volume.grid, region)),
        **own,
    }
    volumes = list(map(Volume.of, channels))
    for number, (channel, name) in enumerate(zip(volumes, channel_names(volumes), strict=True), 1):
        if volume.grid.box_of(channel.grid) != volume.grid.box_of(volume.grid):
            raise InputError(
                _("Channel {number} does not cover the image's voxels; give channels of the same stack.").format(
                    number=number
                )
            )
        found = own if channel is volume else intensities(channel.voxels, places)
        measurements |= {f"{key}_{name}": value for key, value in found.items()}
        measurements |= {f"{key}_intensity_ch{number}": found[f"{key}_intensity"] for key in PLAIN_STATISTICS}
    return measurements


def channel_names(channels: Sequence[Volume]) -> list[str]:
    """What ends each channel's keys: the letters and digits of its name, or else "ch1", "ch2" and so on."""
    names = ["".join(filter(str.isalnum, channel.source.channel_name)) for channel in channels]
    return [
        name if names.count(name) == 1 and not _NO_NAME.fullmatch(name) else f"ch{number}"
        for number, name in enumerate(names, 1)
    ]


def touches_border(image: Grid, region: Volume) -> bool:
    """Whether a trimmed mask reaches the image's outermost voxels. A 2D image has no top and bottom."""
    parts = list(zip(image.box_of(region.grid), image.shape, strict=True))[int(image.is_plane) :]
    return any(part.start == 0 or part.stop == length for part, length in parts)


def _volume_measurements(region: Volume, unit: str | None) -> dict[str, float]:
    size = np.count_nonzero(region.voxels) * region.grid.voxel_volume
    ellipsoid = equivalent_ellipsoid(region)
    axes = zip(("major", "middle", "minor"), ellipsoid.radii.tolist(), strict=True)
    return {
        with_unit("volume", unit, 3): float(size),
        **surface_measurements(region, unit, ellipsoid),
        with_unit("equivalent_diameter", unit): float(np.cbrt(6 * size / math.pi)),
        **{with_unit(f"{name}_axis", unit): 2 * radius for name, radius in axes},
        **point_measurements("centroid", ellipsoid.center, unit),
    }


def _area_measurements(region: Volume, unit: str | None) -> dict[str, float]:
    thickness = region.grid.spacing_kji[0]
    area = float(np.count_nonzero(region.voxels) * region.grid.voxel_volume / thickness)
    perimeter = max(_smoothed_area(region, axes=(1, 2)) / thickness, 2 * math.sqrt(math.pi * area))
    ellipse = equivalent_ellipsoid(region, is_plane=True)
    return {
        with_unit("area", unit, 2): area,
        with_unit("perimeter", unit): float(perimeter),
        "circularity": float(4 * math.pi * area / perimeter**2),
        with_unit("equivalent_diameter", unit): 2 * math.sqrt(area / math.pi),
        with_unit("major_axis", unit): float(2 * ellipse.radii[0]),
        with_unit("minor_axis", unit): float(2 * ellipse.radii[-1]),
        **point_measurements("centroid", ellipse.center, unit),
    }


def region_in(image: Volume, mask: Image) -> Volume:
    """The non-zero voxels of ``mask`` that lie inside the image, as booleans."""
    drawn = Volume.of(mask).oriented_like(image.grid.steps_lps).trimmed()
    region = drawn.crop(image.grid.common_boxes(drawn.grid)[1])
    if not region.voxels.any():
        raise InputError(_("The mask has no voxels inside the image; give a mask of one object on the image's grid."))
    return region.with_voxels(region.voxels != 0)


def equivalent_ellipsoid(region: Volume, *, is_plane: bool = False) -> Ellipsoid:
    """The solid ellipsoid with the centroid and second moments of a boolean mask, in LPS.

    In a 2D image it is that ellipse, given the mean of its radii as a third.
    """
    powers = [np.arange(length) ** np.arange(3.0)[:, None] for length in region.grid.shape]
    sums = (
        np.einsum("bj,cjk->cbk", powers[1], (region.voxels @ powers[2].T).T) @ powers[0].T
    )  # of k^a j^b i^c, as [c, b, a]
    exponents = np.eye(3, dtype=int)[::-1]
    center = sums[tuple(exponents)] / sums[0, 0, 0]
    moments = sums[tuple(exponents[:, :, None] + exponents[:, None])] / sums[0, 0, 0]
    covariance = moments - np.outer(center, center) + np.eye(3) / 12  # a voxel is a box, not a point
    matrix = (4 if is_plane else 5) * covariance
    if is_plane:
        matrix[0, 0] = (
            np.sqrt(np.linalg.det(matrix[1:, 1:])) * region.grid.voxel_volume / region.grid.spacing_kji[0] ** 3
        )
    return Ellipsoid.from_matrix(region.grid.to_lps(center), region.grid.steps_lps @ matrix @ region.grid.steps_lps.T)


def surface_measurements(region: Volume, unit: str | None, ellipsoid: Ellipsoid | None = None) -> dict[str, float]:
    """The area of the smooth surface that a boolean mask samples, and that of a ball of its volume as a share of this.

    Thick slices hide some of that area. It is at least that of an ellipsoid with the mask's volume and proportions.
    """
    ellipsoid = ellipsoid or equivalent_ellipsoid(region)
    steps_lps = region.grid.steps_lps
    size = np.count_nonzero(region.voxels) * region.grid.voxel_volume
    # The voxels' centres are a fair sample of the shape, so their own width must not be added to it.
    squares = np.linalg.eigvalsh(ellipsoid.matrix - 5 / 12 * steps_lps @ steps_lps.T)
    squares = np.maximum(squares, ellipsoid.radii[::-1] ** 2 / 2)  # a single slice is not infinitely thin
    ball_radius = np.cbrt(3 * size / (4 * math.pi))
    least_area = 3 * size * special.elliprg(*(np.cbrt(squares.prod()) / squares)) / ball_radius
    area = max(_smoothed_area(region, axes=(0, 1, 2)), float(least_area))
    return {with_unit("surface_area", unit, 2): area, "sphericity": float(4 * math.pi * ball_radius**2 / area)}


def _smoothed_area(region: Volume, axes: tuple[int, ...]) -> float:
    """Each exposed voxel face counts by its projection on the smoothed mask's normal, which removes the staircase."""
    grid = region.grid
    padded = np.zeros(np.add(grid.shape, 4), bool)
    padded[2:-2, 2:-2, 2:-2] = region.voxels
    blur = np.zeros(3)
    spacing = grid.spacing_kji[list(axes)]
    blur[list(axes)] = np.minimum(_NORMAL_BLUR * spacing.max() / spacing, _MAX_BLUR_VOXELS)
    smooth = blurred(padded, blur, "constant")
    strides = np.array(padded.strides)
    flat = padded.ravel()
    faces = [np.flatnonzero(flat[: -strides[axis]] != flat[strides[axis] :]) for axis in axes]
    face_axes = np.repeat(axes, list(map(len, faces)))
    before = np.concatenate(faces)
    sides = np.array([before, before + strides[face_axes]])[..., None]
    normals = (smooth.take(sides + strides) - smooth.take(sides - strides)).sum(axis=0) @ grid.lps_to_kji
    areas = grid.voxel_volume * grid.lps_to_kji[face_axes]  # as vectors
    lengths = np.sqrt(np.vecdot(normals, normals))
    whole = np.sqrt(np.vecdot(areas, areas))
    return float(np.divide(np.abs(np.vecdot(normals, areas)), lengths, out=whole, where=lengths > 0).sum())
