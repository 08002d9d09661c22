"""One object from its seed, without regard to the voxels that its neighbours claim."""

from dataclasses import replace

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.model.reasons import Code, Reason
from meanshiftseg.surface import tuning
from meanshiftseg.surface.detect import Found
from meanshiftseg.surface.edge import edge_of
from meanshiftseg.surface.forces import Forces
from meanshiftseg.surface.height import forces_around
from meanshiftseg.surface.inputs import SurfaceParameters
from meanshiftseg.surface.locate import blob_of, locate, locate_any_size
from meanshiftseg.surface.outline import outline
from meanshiftseg.surface.patch import upright
from meanshiftseg.surface.result import Surface

_CLARITY_OF_NOISE = 0.5
_STANDARD_ERRORS = {False: 4.0, True: 8.0}
"""A surface that settles in noise finds a step there: after a click, and after a search, which tries every place."""


def surface_at(
    volume: Volume,
    seed: Floats,
    parameters: SurfaceParameters,
    seeds: Floats,
    initial: Volume | None = None,
    usual_radius: float | None = None,
    search: Found | None = None,
) -> Surface:
    """The surface around ``seed``, or the one that refines ``initial``. A ``search`` may have found the ``seeds``."""
    image = upright(volume)
    radius = parameters.radius
    doubts: tuple[Reason, ...] = ()
    if initial:
        initial = initial.oriented_like(image.grid.steps_lps)
        blob = blob_of(image, initial, parameters.polarity)
    else:
        radius = radius or usual_radius
        blob = locate(image, seed, radius, parameters.polarity, seeds) if radius else None
        is_settled = parameters.radius or (blob and blob.evidence >= tuning.LEAST_EVIDENCE)
        guess = None if is_settled else locate_any_size(image, seed, parameters.polarity)
        if guess and (blob is None or guess.evidence >= tuning.BEYOND_DOUBT):  # or the usual size is likelier
            radius = guess.ellipsoid.mean_radius
            doubts = (Reason(Code.INSIDE_LARGER),) if guess.is_enclosed else ()
            blob = locate(image, seed, radius, parameters.polarity, seeds)
    if blob is None or blob.clarity < _CLARITY_OF_NOISE:
        return Surface.failure(volume, seed, Reason(Code.NO_OBJECT))
    parameters = replace(parameters, radius=radius or blob.ellipsoid.mean_radius)
    forces = forces_around(image, blob, parameters, initial)
    is_vouched_for = blob.evidence >= tuning.BEYOND_DOUBT or (search and search.is_convincing)
    if not is_vouched_for and (doubt := _doubt_of_chance(image, forces, is_searched=bool(search))):
        if search and doubt is Code.NO_SHARP_EDGE and blob.evidence < tuning.GOOD_EVIDENCE:
            return Surface.failure(volume, seed, Reason(doubt))
        doubts = (*doubts, Reason(doubt))
    return outline(volume, seed, replace(forces, doubts=(*forces.doubts, *doubts)), parameters)


def _doubt_of_chance(image: Volume, forces: Forces, *, is_searched: bool) -> Code | None:
    """Glow and smooth noise have no sharp edge. Neither has a small object, which only a person's click vouches for."""
    if forces.blob.ellipsoid.mean_radius < tuning.SHARP_VOXELS * image.grid.spacing_kji.min():
        return Code.UNCONVINCING_IMAGE if is_searched else None
    if forces.aperture_sine or forces.blob.polarity == "envelope" or not isinstance(forces.start, Ellipsoid):
        return None
    edge = edge_of(image, forces, forces.start)
    least_step = edge.side_step - _STANDARD_ERRORS[is_searched] * edge.side_error
    return Code.NO_SHARP_EDGE if least_step < tuning.LEAST_STEP else None
