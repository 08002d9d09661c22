"""The nodule panel's section for a patient's other scans."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from slicer.i18n import tr as _

from meanshiftseg.geometry.source import days_between
from meanshiftseg.slicer_glue.panel.buttons import ButtonStates
from meanshiftseg.slicer_glue.scene.sources import summary_of
from meanshiftseg.slicer_glue.views import navigation
from meanshiftseg.slicer_glue.views.visibility import is_out_of_view, show_volume
from meanshiftseg.slicer_glue.workspace import VOLUME, Workspace
from meanshiftseg.study.timeline import days_from_first
from PriorMeanShiftLib.comparison import Comparison
from PriorMeanShiftLib.history_view import HistoryView

if TYPE_CHECKING:
    from PriorMeanShiftLib.widget import PriorMeanShiftWidget

LATER_VOLUME = "LaterVolume"

_DAYS = "Days"
_IS_EARLIER = "IsEarlier"


class FollowUpSection:
    """The days belong to a pair of scans: to the study once the pair is in it, and until then to the panel."""

    def __init__(self, widget: PriorMeanShiftWidget) -> None:
        self._widget = widget
        self._ui = widget.ui
        self._is_showing = False
        self.comparison = Comparison()
        self._history = HistoryView(self._ui, self._show)
        widget.nodes.bind(self._ui.laterSelector, LATER_VOLUME)
        self._ui.orderComboBox.addItems([_("days later"), _("days earlier")])
        self._ui.daysSpinBox.connect("valueChanged(int)", self._on_interval_changed)
        self._ui.orderComboBox.connect("currentIndexChanged(int)", self._on_interval_changed)
        self._ui.followUpButton.connect("clicked()", lambda: widget.work(self._follow_up))
        self._ui.sideBySideButton.connect("clicked(bool)", self._on_side_by_side)

    def reset_days(self) -> None:
        """Another pair of scans starts with the interval of their DICOM dates, if they have any."""
        first, second = (self._widget.nodes.get(role) for role in (VOLUME, LATER_VOLUME))
        days = (days_between(summary_of(first), summary_of(second)) if first and second else None) or 0
        self._keep_interval(abs(round(days)), is_earlier=days < 0)

    def update(self, ready: Sequence[str]) -> ButtonStates:
        nodes = self._widget.nodes
        workspace = nodes.workspace()
        record = self._widget.results.selected
        self._show_interval()
        self._history.show(workspace, record.entry.history if record else None)
        self._ui.sideBySideButton.checked = self.comparison.is_on
        if workspace:
            self.comparison.link(workspace, record.number if record else None)
        else:
            self.comparison.unlink()
        has_other = nodes.get(LATER_VOLUME) not in (None, nodes.get(VOLUME)) or self._pair()
        can_compare = self.comparison.is_on or (
            self.comparison.is_possible and workspace and len(workspace.siblings()) > 1
        )
        yield self._ui.followUpButton, [*ready, "" if has_other else _("Choose the other scan first.")]
        yield self._ui.sideBySideButton, [ready[0], "" if can_compare else _("Find the nodules in another scan first.")]

    def _pair(self) -> tuple[Workspace, Workspace] | None:
        """The scan that the days count from, and the other scan, if both are in the study."""
        workspace = self._widget.nodes.workspace()
        other_volume = self._widget.nodes.get(LATER_VOLUME)
        if workspace is None:
            return None
        if other_volume not in (None, workspace.get(VOLUME)):
            other = self._widget.logic.scanOn(workspace, other_volume)
            return other and (workspace, other)
        siblings = workspace.siblings()
        if reference := next((each for each in siblings if each.scan_index == workspace.scan.baseline), None):
            return reference, workspace
        return next(((workspace, each) for each in siblings[::-1] if each.scan.baseline == workspace.scan_index), None)

    def _show_interval(self) -> None:
        node = self._widget.logic.getParameterNode()
        days, is_earlier = int(node.GetParameter(_DAYS) or 0), bool(node.GetParameter(_IS_EARLIER))
        if pair := self._pair():
            start, end = (days_from_first(each.study.scans)[each.scan_index] for each in pair)
            days = 0 if start is None or end is None else abs(round(end - start))
            is_earlier = pair[0].in_time_order().index(pair[1]) < pair[0].in_time_order().index(pair[0])
        self._is_showing = True
        if self._ui.daysSpinBox.value != days:  # setting it would disturb typing
            self._ui.daysSpinBox.value = days
        self._ui.orderComboBox.currentIndex = int(is_earlier)
        self._is_showing = False

    def _interval(self) -> tuple[int | None, bool]:
        return self._ui.daysSpinBox.value or None, bool(self._ui.orderComboBox.currentIndex)

    def _keep_interval(self, days: int | None, *, is_earlier: bool) -> None:
        node = self._widget.logic.getParameterNode()
        node.SetParameter(_DAYS, str(days or 0))
        node.SetParameter(_IS_EARLIER, "true" if is_earlier else "")

    def _on_interval_changed(self) -> None:
        if self._is_showing:
            return
        days, is_earlier = self._interval()
        if pair := self._pair():
            self._widget.tasks.run(lambda: self._widget.logic.setInterval(*pair, days, earlier=is_earlier))
        else:
            self._keep_interval(days, is_earlier=is_earlier)

    def _follow_up(self, workspace: Workspace) -> None:
        widget = self._widget
        days, is_earlier = self._interval()
        pair = self._pair()
        volume = pair[1].get(VOLUME) if pair else widget.nodes.get(LATER_VOLUME)
        out = widget.logic.followUp(
            pair[0] if pair else workspace, volume, days, widget.tasks.progress, earlier=is_earlier
        )
        if self.comparison.is_possible:
            self.comparison.start(out.workspace)
        self._show(out.workspace)

    def _on_side_by_side(self, is_checked: bool) -> None:
        workspace = self._widget.nodes.workspace()
        if is_checked and workspace:
            self.comparison.start(workspace)
        else:
            self.comparison.stop(workspace)
        if workspace:
            self._show(workspace)

    def _show(self, workspace: Workspace) -> None:
        """The selected nodule stays selected, and in view."""
        selected = self._widget.results.selected
        if not self.comparison.is_on:
            show_volume(workspace.get(VOLUME))
        elif is_out_of_view(workspace.get(VOLUME)):
            self.comparison.start(workspace)
        self._widget.showWorkspace(workspace)
        self._widget.updateGui()
        observations = workspace.observations()
        if selected and selected.number in observations:
            self.comparison.link(workspace, selected.number)
            navigation.go_to(workspace, observations[selected.number])
