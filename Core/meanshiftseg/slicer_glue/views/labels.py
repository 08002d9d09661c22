"""Each object's name, and the lengths of its axes, written into the slice views.

Markups put a label on top of what it names, and only in one slice. These stand clear of it, wherever it is cut.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import slicer
from vtkmodules.vtkRenderingCore import vtkRenderer, vtkTextActor

from meanshiftseg.files.messages import one_line
from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.slicer_glue.views.navigation import to_view_xyz
from meanshiftseg.slicer_glue.views.visibility import views_showing
from meanshiftseg.slicer_glue.workspace import SEGMENTATION, VOLUME, Record, Workspace

if TYPE_CHECKING:
    from slicer import vtkMRMLSliceNode

_FONT_PX = 13
_GAP_PX = 5
_ROOM_FOR_AXES_PX = 45
"""An object narrower than this on the screen has its lengths beside its name."""
_MOST_NAMES = 25
"""With more objects than this in a view, names would hide the image. Zooming in brings them back."""


@dataclass(frozen=True, eq=False)
class Label:
    """``anchor_xy`` is in pixels. The text lies beyond it, in the direction of ``outwards_xy``."""

    text: str
    color: Sequence[float]
    anchor_xy: Floats
    outwards_xy: Floats

    @property
    def size_xy(self) -> Floats:
        """Roughly, from the count of its letters."""
        lines = self.text.split("\n")
        return _FONT_PX * np.array([0.6 * max(map(len, lines)), 1.15 * len(lines) + 0.1])

    @property
    def center_xy(self) -> Floats:
        return self.anchor_xy + self.outwards_xy.round() * self.size_xy / 2


class ScanLabels:
    """The labels of one workspace as it is now, for any view."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._records = [record for record in workspace.records() if not record.observation.is_waiting]
        observations = [record.observation for record in self._records]
        centers_lps = [each.ellipsoid.center if each.ellipsoid else each.seed for each in observations]
        self._centers_lps = np.reshape(centers_lps, (-1, 3))
        self._radii = np.array([each.ellipsoid.radii[0] if each.ellipsoid else 0.0 for each in observations])

    def in_view(self, view: vtkMRMLSliceNode) -> list[Label]:
        segmentation = self._workspace.get(SEGMENTATION) if self._workspace.exists else None
        display = segmentation.GetDisplayNode() if segmentation else None
        if not (display and display.GetVisibility() and view in views_showing(self._workspace.get(VOLUME))):
            return []
        x, y, z = to_view_xyz(view, self._centers_lps).T
        width, height, _ = view.GetDimensions()
        slice_thickness = np.linalg.norm(slicer.util.arrayFromVTKMatrix(view.GetXYToRAS())[:3, 2])
        is_near = np.abs(z) <= 1.5 * self._radii / slice_thickness + 0.5
        near = np.flatnonzero(is_near & (x >= 0) & (x < width) & (y >= 0) & (y < height))
        if len(near) > 2 * _MOST_NAMES:
            return []
        records = [self._records[index] for index in near]
        shown = [each for each in records if not each.observation.has_outline or display.GetSegmentVisibility(each.id)]
        per_object = [labels for record in shown if (labels := list(self._labels_of(record, view)))]
        return _apart([label for labels in per_object for label in labels]) if len(per_object) <= _MOST_NAMES else []

    def _labels_of(self, record: Record, view: vtkMRMLSliceNode) -> Iterator[Label]:
        observation = record.observation
        region = observation.region
        points_lps = region.grid.to_lps(np.argwhere(region.voxels)) if observation.has_outline else [observation.seed]
        points_xyz = to_view_xyz(view, np.asarray(points_lps))
        cut_xy = points_xyz[np.abs(points_xyz[:, 2]) <= 0.5, :2]
        if not len(cut_xy):
            return
        axes_lps = self._workspace.presentation.axes(observation)
        axes = [(ends, to_view_xyz(view, ends)) for ends in axes_lps]
        measured = [(ends, xyz[:, :2]) for ends, xyz in axes if np.abs(xyz[:, 2]).max() <= 0.5]
        lengths = [f"{np.linalg.norm(ends[1] - ends[0]):.1f}" for ends, _ in measured]
        name = one_line(record.name)
        top_xy = np.array([cut_xy[:, 0].mean(), cut_xy[:, 1].max() + _GAP_PX])
        if len(measured) < len(axes) or not measured:
            yield Label(name, record.entry.color, top_xy, np.array([0.0, 1.0]))
        elif np.ptp(cut_xy, axis=0).max() < _ROOM_FOR_AXES_PX:
            yield Label(f"{name}\n{' × '.join(lengths)} mm", record.entry.color, top_xy, np.array([0.0, 1.0]))
        else:
            yield Label(name, record.entry.color, top_xy, np.array([0.0, 1.0]))
            for length, (_, ends_xy) in zip(lengths, measured, strict=True):
                lower_xy, upper_xy = sorted(ends_xy, key=lambda end: end[1])  # the name is above
                outwards_xy = (lower_xy - upper_xy) / max(np.linalg.norm(lower_xy - upper_xy), 1e-9)
                yield Label(f"{length} mm", record.entry.color, lower_xy, outwards_xy)


def _apart(labels: Sequence[Label]) -> list[Label]:
    """The labels, each moved up or down until it covers no earlier one."""
    placed: list[Label] = []
    for label in labels:
        step_xy = np.array([0.0, _GAP_PX if label.outwards_xy[1] > 0 else -_GAP_PX])
        while any(
            (np.abs(label.center_xy - each.center_xy) < (label.size_xy + each.size_xy) / 2).all() for each in placed
        ):
            label = replace(label, anchor_xy=label.anchor_xy + step_xy)
        placed.append(label)
    return placed


class LabelOverlay:
    """Writes labels into the application's slice views. Without a main window it does nothing."""

    def __init__(self) -> None:
        self._scans: list[ScanLabels] = []
        self._actors: dict[str, tuple[vtkRenderer, list[vtkTextActor]]] = {}

    def show(self, workspaces: Sequence[Workspace]) -> None:
        self._scans = [ScanLabels(workspace) for workspace in workspaces]
        self.update()

    def update(self) -> None:
        layout = slicer.app.layoutManager()
        for name in layout.sliceViewNames() if layout else ():
            widget = layout.sliceWidget(name)
            labels = [label for scan in self._scans for label in scan.in_view(widget.mrmlSliceNode())]
            renderer, former = self._actors.pop(name, (None, []))
            for actor in former:
                assert renderer is not None
                renderer.RemoveViewProp(actor)
            if labels:
                renderer = widget.sliceView().renderWindow().GetRenderers().GetFirstRenderer()
                self._actors[name] = (renderer, [_actor(label, widget.devicePixelRatioF()) for label in labels])
                for actor in self._actors[name][1]:
                    renderer.AddViewProp(actor)
            if labels or former:
                widget.sliceView().scheduleRender()


def _actor(label: Label, pixel_ratio: float) -> vtkTextActor:
    actor = vtkTextActor()
    actor.SetInput(label.text.replace("$", "\N{FULLWIDTH DOLLAR SIGN}"))  # VTK would take $…$ for a formula
    actor.SetPosition(*(label.anchor_xy + _GAP_PX * pixel_ratio * label.outwards_xy))
    style = actor.GetTextProperty()
    style.SetFontSize(round(_FONT_PX * pixel_ratio))
    style.SetColor(*(0.6 * each + 0.4 for each in label.color))  # paler, since blue is hard to read on black
    style.SetBackgroundColor(0, 0, 0)
    style.SetBackgroundOpacity(0.7)
    # VTK counts from left to right, and from bottom to top. A text to the right of its anchor is left-justified.
    style.SetJustification(1 - round(label.outwards_xy[0]))
    style.SetVerticalJustification(1 - round(label.outwards_xy[1]))
    slicer.app.applicationLogic().UseCustomFontFile(style)
    return actor
