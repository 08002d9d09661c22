"""What a user tells the surface pipeline."""

from dataclasses import dataclass

from meanshiftseg.model.parameters import Parameters, setting
from meanshiftseg.translation import tr as _


@dataclass(frozen=True, kw_only=True)
class SurfaceParameters(Parameters):
    """Settings of the surface pipeline. Lengths are in the image's own unit."""

    radius: float | None = setting(
        None, _("Rough radius of the objects, in the image's length unit; estimated if left out."), limits=(1e-9, 1e9)
    )
    unit: str | None = setting(
        None, _("Length unit of the image's spacing; by default the one that the file declares."), choices=("um", "mm")
    )
    smoothness: float = setting(
        0.5, _("Stiffness of the surface: 0 follows every bump, 1 gives nearly an ellipsoid."), limits=(0, 1)
    )
    field: str = setting(
        "msgvf", _("Force field: mean shift gradient vector flow, or the plain flow."), choices=("msgvf", "gvf")
    )
    polarity: str = setting(
        "auto", _("Whether objects are brighter or darker than their surroundings."), choices=("auto", "bright", "dark")
    )
    outline: str = setting(
        "tight",
        _("Tight follows the true edge. Generous takes in its blur, as drawn masks often do, and inflates volumes."),
        choices=("tight", "generous"),
        advanced=True,
    )
    radial_projection: bool = setting(
        True, _("Count only edges that face away from the centre. Turn off for concave shapes."), advanced=True
    )
