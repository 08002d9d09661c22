"""How nodules are shown in a scene."""

from __future__ import annotations

from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np

from meanshiftseg.files.models import ellipsoid_polydata
from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.slicer_glue.presentation import ELLIPSOID, REJECTED_COLOR, Presentation
from meanshiftseg.slicer_glue.scene.drawings import Drawing
from meanshiftseg.slicer_glue.settings import parameter_node
from meanshiftseg.study.methods import NODULE
from meanshiftseg.study.observation import Observation
from meanshiftseg.translation import tr as _

if TYPE_CHECKING:
    from slicer import vtkMRMLScene

SHOW_REJECTED = "ShowRejectedFits"

_AXES = ("long", "short")
_ELLIPSOID_COLOR = (0.7, 0.7, 0.7)
"""Grey, since any hue may be an outline's."""


class NodulePresentation(Presentation):
    module = "PriorMeanShift"
    method = NODULE
    one = "Nodule"
    many = "nodules"
    terminology = (
        "Segmentation category and type - DICOM master list"
        "~SCT^49755003^Morphologically Altered Structure~SCT^27925004^Nodule~^^"
        "~Anatomic codes - DICOM master list~SCT^39607008^Lung~^^"
    )
    columns = MappingProxyType({"volume": _("Volume"), "mean_diameter": _("Diameter")})
    details = MappingProxyType(
        {
            "volume_change": _("Change"),
            "doubling_time": _("Doubling time"),
            "mean_diameter": _("Diameter"),
            "long_axis": _("Long axis"),
            "short_axis": _("Short axis"),
            "mean": _("Mean"),
            "solid_diameter": _("Solid part"),
            "mass": _("Mass"),
        }
    )

    def drawings(self, observation: Observation, scene: vtkMRMLScene) -> list[Drawing]:
        drawings = [
            Drawing(f"{name} axis", ends, in_3d=False)
            for name, ends in zip(_AXES, self.axes(observation), strict=False)
        ]
        if ellipsoid := observation.ellipsoid:
            drawings.append(Drawing(ELLIPSOID, ellipsoid_polydata(ellipsoid), _ELLIPSOID_COLOR, 0.6, in_3d=False))
        if parameter_node(scene, self.module).GetParameter(SHOW_REJECTED) == "true":
            rejected = (fit for index, fit in enumerate(observation.fits) if index != observation.chosen_fit)
            drawings += [Drawing("rejected fit", ellipsoid_polydata(fit), REJECTED_COLOR, 0.6) for fit in rejected]
        return drawings

    def axes(self, observation: Observation) -> list[Floats]:
        if not observation.has_outline:
            return []
        measurements = observation.measurements
        return [
            np.array([[measurements[f"{name}_axis_{end}_{each}_mm"] for each in "lps"] for end in ("start", "end")])
            for name in _AXES
        ]
