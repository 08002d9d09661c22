"""What the shared panel's buttons do, and why any of them cannot be used."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import qt
import slicer
from slicer.i18n import tr as _

from meanshiftseg.slicer_glue.panel import placing
from meanshiftseg.slicer_glue.panel.installing import offer_to_install
from meanshiftseg.slicer_glue.views import editor, navigation
from meanshiftseg.slicer_glue.workspace import EXCLUDE, INCLUDE, SEEDS, VOLUME, Record, Workspace

if TYPE_CHECKING:
    from meanshiftseg.slicer_glue.panel.widget import SegmentationWidget

_LOOSENESS_STEP = 0.25

ButtonStates = Iterator[tuple[qt.QAbstractButton, Sequence[str]]]
"""Buttons, each with the reasons why it cannot be used; an empty reason does not apply."""


class Buttons:
    """A button that cannot be used is disabled, and its tooltip names what is missing."""

    def __init__(self, widget: SegmentationWidget) -> None:
        self._widget = widget
        self._usual_tooltips: dict[str, str] = {}
        ui = widget.ui
        logic = widget.logic
        progress = widget.tasks.progress
        results = widget.results
        actions: dict[qt.QAbstractButton, Callable[[Workspace], Sequence[str] | None]] = {
            ui.undoButton: logic.undoLastClick,
            ui.redoButton: logic.redoLastClick,
            ui.segmentButton: lambda workspace: logic.segmentWaiting(workspace, progress),
            ui.segmentAgainButton: lambda workspace: logic.segmentAgain(workspace, None, progress),
            ui.deleteButton: lambda workspace: logic.delete(workspace, results.selected),
            ui.tighterButton: lambda workspace: logic.loosen(workspace, results.selected, -_LOOSENESS_STEP),
            ui.looserButton: lambda workspace: logic.loosen(workspace, results.selected, _LOOSENESS_STEP),
        }
        for button, action in actions.items():
            button.connect("clicked()", partial(widget.work, action))
        self._placing = {SEEDS: ui.clickButton, INCLUDE: ui.includeButton, EXCLUDE: ui.excludeButton}
        for role, button in self._placing.items():
            button.connect("clicked(bool)", partial(self._on_place_button, role))
        ui.installButton.connect("clicked()", lambda: widget.tasks.run(offer_to_install))
        ui.nextFlaggedButton.connect("clicked()", self._go_to_next_flagged)
        ui.editButton.connect("clicked()", self._open_editor)

    def show_placing(self, role: str | None) -> None:
        for own_role, button in self._placing.items():
            button.checked = own_role == role

    def stop_placing(self) -> None:
        """Leave alone the placing of any other module's points."""
        if any(button.checked for button in self._placing.values()):
            placing.stop_placing()

    def update(self, workspace: Workspace | None, *, has_objects: bool, is_installed: bool) -> None:
        """This also updates the worklist's buttons, and the module's own."""
        widget = self._widget
        idle = _("Wait for the run to finish, or cancel it.") if widget.tasks.is_busy else ""
        installed = "" if is_installed else _("Install the missing packages first.")
        ready = [idle, installed, "" if widget.nodes.get(VOLUME) else _("Choose a volume first.")]
        anything = "" if has_objects else _("Segment an object first.")
        self._show(self._states(workspace, ready, anything))
        self._show(self._looseness_states(widget.results.selected, [*ready, anything]))
        self._show(widget.worklist.update(workspace, idle, installed))
        self._show(widget.updateTools(widget.results.selected, ready))

    def _show(self, states: ButtonStates) -> None:
        for button, reasons in states:
            reason = next(filter(None, reasons), "")
            if reason and button.hasFocus():  # or the focus would move on, and scroll the panel
                button.clearFocus()
            button.enabled = not reason
            usual = self._usual_tooltips.setdefault(button.objectName, button.toolTip)
            button.toolTip = reason or usual

    def _states(self, workspace: Workspace | None, ready: Sequence[str], anything: str) -> ButtonStates:
        ui = self._widget.ui
        results = self._widget.results
        idle, installed, _volume = ready
        history = workspace.study_node.history if workspace else None
        has_segment = (record := results.selected) and record.observation.has_segment
        yield ui.clickButton, ready
        yield ui.undoButton, [idle, "" if history and history.can_undo else _("There is nothing to undo.")]
        yield ui.redoButton, [idle, "" if history and history.can_redo else _("There is nothing to redo.")]
        yield ui.segmentButton, ready
        yield ui.segmentAgainButton, [*ready, anything]
        yield ui.nextFlaggedButton, [anything, "" if results.next_flagged() else _("No object is flagged.")]
        yield ui.editButton, [idle, anything, "" if has_segment else _("This object has no outline to edit.")]
        yield ui.includeButton, [*ready, anything]
        yield ui.excludeButton, [*ready, anything]
        yield ui.deleteButton, [idle, anything]
        yield ui.openButton, [idle]
        yield ui.exportButton, [idle, installed, anything]

    def _looseness_states(self, record: Record | None, ready: Sequence[str]) -> ButtonStates:
        ui = self._widget.ui
        can_move = record and record.observation.has_outline and not record.observation.is_edited
        fixed = "" if can_move else _("Choose an outline that has not been edited by hand.")
        looseness = record.observation.click.looseness if record else 0
        for button, end in ((ui.tighterButton, -1), (ui.looserButton, 1)):
            yield button, [*ready, fixed, _("The outline goes no further.") if looseness == end else ""]

    def _on_place_button(self, role: str, is_checked: bool) -> None:
        widget = self._widget

        def start() -> None:
            widget.prepareVolume(widget.nodes.get(VOLUME))
            placing.start_placing(widget.logic.prepareForClicks(widget.nodes.ensure_workspace(), role))

        widget.tasks.run(start if is_checked else placing.stop_placing)

    def _go_to_next_flagged(self) -> None:
        if record := self._widget.results.next_flagged():
            self._widget.results.select(record.number)
            self._widget.onRowChosen()

    def _open_editor(self) -> None:
        widget = self._widget
        if (record := widget.results.selected) and (workspace := widget.nodes.workspace()):
            widget.prepareVolume(workspace.get(VOLUME))
            navigation.reveal(workspace, record.observation, is_new=False)
            editor.prepare_editor(workspace, record.id)
            slicer.util.selectModule("SegmentEditor")
            editor.prepare_editor(workspace, record.id)  # on first use, the editor selects its first segment
