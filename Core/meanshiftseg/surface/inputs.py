"""What a user tells the surface pipeline."""

from dataclasses import dataclass

from meanshiftseg.model.parameters import Parameters, setting
from meanshiftseg.translation import tr as _

MAX_KEPT_FIELDS = 500
"""The results of a larger run do not keep their fields, which take about 0.3 MB each."""


@dataclass(frozen=True, kw_only=True)
class SurfaceParameters(Parameters):
    """Settings of the surface pipeline. Lengths are in the image's own unit."""

    radius: float | None = setting(
        None,
        _("Rough radius of the objects, in the image's length unit; estimated if left out."),
        title=_("Radius"),
        limits=(1e-9, 1e9),
    )
    unit: str | None = setting(
        None,
        _("Length unit of the image's spacing; by default the one that the file declares."),
        title=_("Unit"),
        choices=("um", "mm"),
    )
    smoothness: float = setting(
        0.5,
        _("Stiffness of the surface: 0 follows every bump, 1 gives nearly an ellipsoid."),
        title=_("Smoothness"),
        limits=(0, 1),
    )
    field: str = setting(
        "msgvf",
        _("Force field: mean shift gradient vector flow, or the plain flow."),
        title=_("Field"),
        choices=("msgvf", "gvf"),
    )
    polarity: str = setting(
        "auto",
        _("Whether objects are brighter or darker than their surroundings."),
        title=_("Polarity"),
        choices=("auto", "bright", "dark"),
    )
    outline: str = setting(
        "tight",
        _("Tight follows the true edge. Generous takes in its blur, as drawn masks often do, and inflates volumes."),
        title=_("Outline"),
        choices=("tight", "generous"),
    )
    radial_projection: bool = setting(
        True,
        _("Count only edges that face away from the centre. Turn off for concave shapes."),
        title=_("Radial projection"),
    )
