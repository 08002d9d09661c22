"""The panel's buttons for a verdict and a comment."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from slicer.i18n import tr as _

from meanshiftseg.slicer_glue.panel.results_view import is_flagged
from meanshiftseg.slicer_glue.views import navigation
from meanshiftseg.slicer_glue.workspace import Record, Workspace
from meanshiftseg.study.observation import Decision

if TYPE_CHECKING:
    from meanshiftseg.slicer_glue.panel.buttons import ButtonStates
    from meanshiftseg.slicer_glue.panel.widget import SegmentationWidget


class ReviewSection:
    """A verdict leads on to the next object without one. ``signed`` is called once the study has no more."""

    def __init__(self, widget: SegmentationWidget, signed: Callable[[Workspace], str | None]) -> None:
        self._widget = widget
        self._signed = signed
        self._ui = ui = widget.ui
        self._commented: tuple[Workspace, Record | None] | None = None
        self._shown_comment = ""
        ui.acceptButton.connect("clicked()", partial(self._run, partial(self._judge, Decision.ACCEPTED)))
        ui.rejectButton.connect("clicked()", partial(self._run, partial(self._judge, Decision.REJECTED)))
        ui.acceptAllButton.connect("clicked()", partial(self._run, self._accept_the_rest))
        ui.commentButton.connect("clicked()", lambda: ui.commentLineEdit.setFocus())
        ui.commentLineEdit.connect("editingFinished()", self._on_comment_finished)

    @property
    def reviewer(self) -> str:
        return str(self._ui.reviewerLineEdit.text.strip())

    def update(self, workspace: Workspace | None, idle: str) -> ButtonStates:
        ui = self._ui
        record = self._widget.results.selected
        if ui.commentLineEdit.text == self._shown_comment:  # or she is still typing
            review = record.observation.review if record else workspace and workspace.scan.review
            ui.commentLineEdit.text = self._shown_comment = review.comment if review else ""
            self._commented = (workspace, record) if workspace else None
        reasons: Sequence[str] = [idle, "" if workspace else _("Segment an object first.")]
        for button in (ui.acceptButton, ui.acceptAllButton, ui.rejectButton, ui.commentButton):
            yield button, reasons
        ui.commentLineEdit.enabled = bool(workspace)

    def keep_comment(self) -> None:
        """Store what has been typed, with the object that it was typed for."""
        text = self._ui.commentLineEdit.text
        is_changed, self._shown_comment = text != self._shown_comment, text
        if is_changed and self._commented and self._commented[0].exists:
            self._widget.logic.comment(*self._commented, text, self.reviewer)

    def go_to_open(self, workspace: Workspace) -> bool:
        """Choose an object that has no verdict, flagged ones first and this scan before others. False if all have."""
        for scan in (workspace, *workspace.in_time_order()):
            if records := [each for each in scan.records() if not each.observation.decision]:
                self._widget.showObject(scan, min(records, key=lambda each: not is_flagged(each.observation)))
                if scan.study.method.finds_objects:  # she must see what was missed, and all that she may accept at once
                    navigation.show_whole_plane(scan)
                return True
        return False

    def _run(self, action: Callable[[Workspace], None]) -> None:
        def task() -> str | None:
            if (workspace := self._widget.nodes.workspace()) is None:
                return None
            self.keep_comment()
            action(workspace)
            return None if self.go_to_open(workspace) else self._signed(workspace)

        self._widget.tasks.run(task)

    def _judge(self, verdict: Decision, workspace: Workspace) -> None:
        record = self._widget.results.selected
        self._widget.logic.review(workspace, record, verdict, self._ui.commentLineEdit.text, self.reviewer)

    def _accept_the_rest(self, workspace: Workspace) -> None:
        self._widget.logic.acceptRest(workspace, self.reviewer)

    def _on_comment_finished(self) -> None:
        if self._ui.commentLineEdit.text != self._shown_comment:
            self._widget.tasks.run(self.keep_comment)
        self._ui.commentLineEdit.clearFocus()  # letters are keys again
