"""The surface pipeline, as every interface calls it."""

from collections.abc import Callable, Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np

from meanshiftseg.correction.masks import corrected
from meanshiftseg.errors import InputError
from meanshiftseg.geometry.arrays import Floats, Point
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Image, Volume
from meanshiftseg.measurement.compact import equivalent_ellipsoid, region_in
from meanshiftseg.model.click import Click
from meanshiftseg.model.neighbours import settle
from meanshiftseg.model.reasons import Code, Reason
from meanshiftseg.model.result import Status
from meanshiftseg.model.seeds import check_seed_count, checked_point
from meanshiftseg.runtime.threads import Item, Progress, in_turns, map_in_threads
from meanshiftseg.surface.debris import with_debris_doubted
from meanshiftseg.surface.detect import find_seeds, shared_radius
from meanshiftseg.surface.field_image import field_image
from meanshiftseg.surface.inputs import MAX_KEPT_FIELDS, SurfaceParameters
from meanshiftseg.surface.numbers import measured
from meanshiftseg.surface.outline import mesh_around, outline
from meanshiftseg.surface.patch import upright
from meanshiftseg.surface.result import Surface
from meanshiftseg.surface.single import surface_at
from meanshiftseg.translation import tr as _

__all__ = ["field_image", "resmooth", "segment_surface", "segment_surfaces"]

_DEFAULTS = SurfaceParameters()
_MAX_INCLUDE_RADII = 6.0


def segment_surface(
    image: Image,
    seed: Point,
    *,
    include: Sequence[Point] = (),
    exclude: Sequence[Point] = (),
    looseness: float = 0.0,
    initial: "Image | None" = None,
    **options: Any,
) -> Surface:
    """Segment the nucleus, or other compact object, that contains ``seed``.

    ``include``, ``exclude`` and ``looseness`` are corrections, as in ``Click``. ``initial`` is a mask of the object to
    refine. The options are those of ``segment_surfaces``::

        surface = segment_surface(image, (4.1, 3.9, 5.5), radius=2.0, unit="um")
    """
    click = Click(seed, include, exclude, looseness=looseness)
    return segment_surfaces(image, [click], initials=[initial], **options)[0]


def segment_surfaces(
    image: Image,
    seeds: Sequence[Point | Click] | None = None,
    *,
    radii: Sequence[float | None] | None = None,
    initials: "Sequence[Image | None] | None" = None,
    obstacles: Sequence[Image] = (),
    channels: Sequence[Image] = (),
    parameters: SurfaceParameters = _DEFAULTS,
    progress: Progress | None = None,
    **settings: Any,
) -> list[Surface]:
    """Segment many objects, which never overlap.

    Parameters
    ----------
    image
        A 3D or 2D scalar image. Only the neighbourhood of each object is copied.
    seeds
        A point in LPS inside each object, or a ``Click`` with corrections. Without seeds, the objects are found.
    radii
        A rough radius per seed, where they differ; None stands for the ``radius`` setting.
    initials
        A mask per seed, or None, on a crop of the image's lattice. The surface starts from its outline and refines it.
    obstacles
        Existing segments, as masks on crops of the image's lattice. They keep their voxels.
    channels
        All channels of the stack, to measure the intensity in each.
    parameters, settings
        See ``SurfaceParameters``. Keywords such as ``radius=2.0`` override single ones.
    progress
        Called with (finished, total). If it raises ``CancelledError``, the unfinished seeds come back failed.

    Returns
    -------
    A surface per seed, in order. A poor fit is doubtful or failed, with a reason; bad input raises ``InputError``.
    """
    parameters = parameters.updated(settings)
    volume = Volume.of(image).in_unit(parameters.unit)
    _check_radius(parameters.radius, volume.grid)
    search = None
    if seeds is None:
        search = find_seeds(upright(volume), parameters, obstacles, progress)
        seeds, parameters = search.clicks, search.parameters
    check_seed_count(seeds)
    clicks = [checked_click(seed if isinstance(seed, Click) else Click(seed), volume, parameters) for seed in seeds]
    points = np.reshape([click.seed for click in clicks], (-1, 3))
    own_radii = [
        click.radius if each is None else each
        for click, each in zip(clicks, _per_seed(radii, seeds, "radii"), strict=True)
    ]
    own = [parameters if each is None else replace(parameters, radius=each) for each in own_radii]
    for each in own_radii:
        _check_radius(each, volume.grid)
    masks = [each if each is None else region_in(volume, each) for each in _per_seed(initials, seeds, "initials")]
    unsized = points[[each.radius is None and mask is None for each, mask in zip(own, masks, strict=True)]]
    usual = shared_radius(upright(volume), unsized, parameters.polarity, progress)

    def segment(n: int) -> Surface:
        surface = surface_at(volume, points[n], own[n], points, masks[n], usual, search)
        return _corrected(volume, surface, clicks[n], own[n])

    surfaces = _run(volume, points, segment, obstacles, channels, progress)
    if not isinstance(image, Volume) and image.GetDimension() == 2:
        surfaces = [replace(surface, is_from_2d_image=True) for surface in surfaces]
    return [each for each in surfaces if search is None or _is_wanted(each, parameters)]


def _is_wanted(found: Surface, parameters: SurfaceParameters) -> bool:
    if found.ellipsoid is None:
        return found.has_reason(Code.CANCELLED)
    return (parameters.min_radius or 0) <= found.ellipsoid.mean_radius <= (parameters.max_radius or np.inf)


def resmooth(
    image: Image,
    surfaces: Sequence[Surface],
    smoothness: float,
    *,
    obstacles: Sequence[Image] = (),
    channels: Sequence[Image] = (),
    progress: Progress | None = None,
) -> list[Surface]:
    """The surfaces of one run with another smoothness. Each is deformed again in the field that it kept."""
    smoothness = SurfaceParameters(smoothness=smoothness).smoothness
    volume = replace(Volume.of(image), unit=surfaces[0].unit if surfaces else None)
    points = np.reshape([checked_point(surface.seed, volume.grid) for surface in surfaces], (-1, 3))

    def again(n: int) -> Surface:
        surface = surfaces[n]
        parameters = replace(surfaces[n].parameters, smoothness=smoothness)
        if surface.forces:
            smoothed = outline(volume, surface.seed, surface.forces, parameters)
        elif surface.outline:
            smoothed = surface_at(volume, surface.seed, parameters, points)
        else:
            return surface
        return _corrected(volume, smoothed, surface.click or Click(surface.seed), parameters)

    return _run(volume, points, again, obstacles, channels, progress)


def checked_click(click: Click, image: Volume, parameters: SurfaceParameters) -> Click:
    """The click with its points as arrays, unless it is outside the image or contradicts itself."""
    radius = click.radius or parameters.radius
    return click.checked(image.grid, _MAX_INCLUDE_RADII * radius if radius else np.inf, image.unit)


def _corrected(image: Volume, surface: Surface, click: Click, parameters: SurfaceParameters) -> Surface:
    """A failed surface stays so, unless a person insists with an include point."""
    if not (click.has_points or click.looseness) or not (surface.outline or len(click.include)):
        return surface
    if not surface.outline:
        reasons = (Reason(Code.FROM_POINTS_ALONE),)
        surface = replace(surface, status=Status.DOUBTFUL, reasons=reasons, parameters=parameters)
    region = corrected(image, surface.region, click)
    return replace(
        surface,
        region=region,
        ellipsoid=equivalent_ellipsoid(region, is_plane=image.grid.is_plane),
        outline=mesh_around(region),
        click=click,
    )


def _per_seed(values: Sequence[Item | None] | None, seeds: Sized, name: str) -> Sequence[Item | None]:
    if values is not None and len(values) != len(seeds):
        raise InputError(
            _("There are {count} {name} for {seed_count} seeds; give one per seed.").format(
                count=len(values), name=name, seed_count=len(seeds)
            )
        )
    return [None] * len(seeds) if values is None else values


def _check_radius(radius: float | None, grid: Grid) -> None:
    smallest = grid.spacing_kji.min()
    largest = (grid.spacing_kji * grid.shape).max()
    if radius is not None and not smallest <= radius <= largest:
        raise InputError(
            _(
                "radius is {radius:g}; give one from a voxel ({smallest:g}) to the image's size ({largest:g}), in"
                " the unit of the image's spacing."
            ).format(radius=radius, smallest=smallest, largest=largest)
        )


def _run(
    volume: Volume,
    seeds: Floats,
    segment: Callable[[int], Surface],
    obstacles: Sequence[Image],
    channels: Sequence[Image],
    progress: Progress | None = None,
) -> list[Surface]:
    """Segment each seed's object on its own, let the neighbours share out what they contest, and measure them."""

    def alone(n: int) -> tuple[Surface, Surface]:
        """Measuring at once overlaps with the other threads' kernels. Few outlines change afterwards."""
        surface = segment(n)
        surface = surface if len(seeds) <= MAX_KEPT_FIELDS else replace(surface, forces=None)
        return surface, measured(volume, surface, channels)

    def finished(n: int) -> Surface:
        if (outcome := outcomes[n]) and settled[n] is outcome[0]:
            return outcome[1]
        surface = settled[n]
        return measured(volume, replace(surface, outline=surface.outline and mesh_around(surface.region)), channels)

    outcomes = map_in_threads(in_turns(alone), range(len(seeds)), progress)
    whole = [
        outcome[0] if outcome else Surface.failure(volume, seed, Reason(Code.CANCELLED))
        for outcome, seed in zip(outcomes, seeds, strict=True)
    ]
    settled = settle(volume, whole, obstacles)
    surfaces = [each for each in map_in_threads(in_turns(finished), range(len(seeds))) if each]
    return with_debris_doubted([each.checked_for_filled_slices(volume) for each in surfaces])
