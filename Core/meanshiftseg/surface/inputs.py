"""What a user tells the surface pipeline."""

from dataclasses import dataclass

from meanshiftseg.model.parameters import Parameters, setting


@dataclass(frozen=True, kw_only=True)
class SurfaceParameters(Parameters):
    """Settings of the surface pipeline. Lengths are in the image's own unit."""

    radius: float | None = setting(
        None, "Rough radius of the objects, in the image's length unit; estimated if left out.", limits=(1e-9, 1e9)
    )
    unit: str | None = setting(
        None, "Length unit of the image's spacing; by default the one that the file declares.", choices=("um", "mm")
    )
    smoothness: float = setting(
        0.5, "Stiffness of the surface: 0 follows every bump, 1 gives nearly an ellipsoid.", limits=(0, 1)
    )
    field: str = setting(
        "msgvf", "Force field: mean shift gradient vector flow, or the plain flow.", choices=("msgvf", "gvf")
    )
    polarity: str = setting(
        "auto", "Whether objects are brighter or darker than their surroundings.", choices=("auto", "bright", "dark")
    )
    outline: str = setting(
        "tight",
        "Tight follows the true edge. Generous takes in its blur, as drawn masks often do, and inflates volumes.",
        choices=("tight", "generous"),
        advanced=True,
    )
    radial_projection: bool = setting(
        True, "Count only edges that face away from the centre. Turn off for concave shapes.", advanced=True
    )
