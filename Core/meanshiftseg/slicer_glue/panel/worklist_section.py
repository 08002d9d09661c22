"""The panel's worklist: opening one, stepping through it, and saving as the user goes."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import qt
from slicer.i18n import tr as _

from meanshiftseg.errors import InputError
from meanshiftseg.slicer_glue.app.timers import single_shot
from meanshiftseg.slicer_glue.app.turns import Turns
from meanshiftseg.slicer_glue.panel.review_section import ReviewSection
from meanshiftseg.slicer_glue.workspace import STUDY, Workspace

if TYPE_CHECKING:
    from meanshiftseg.slicer_glue.panel.buttons import ButtonStates
    from meanshiftseg.slicer_glue.panel.widget import SegmentationWidget
    from meanshiftseg.slicer_glue.worklist import SceneWorklist

_SAVE_PAUSE_MS = 250
_SUMMARY_PAUSE_MS = 20_000
"""Writing a large cohort's tables takes seconds, so that waits for a break."""


class WorklistSection:
    """The paths and the reviewer's name are remembered in Slicer's settings, to resume on another day."""

    def __init__(self, widget: SegmentationWidget) -> None:
        self._widget = widget
        self._ui = ui = widget.ui
        self.worklist: SceneWorklist | None = None
        self.review = ReviewSection(widget, self._on_signed)
        self._has_failed_to_save = False
        self.save_timer = single_shot(_SAVE_PAUSE_MS, partial(self._in_background, lambda each: each.start_saving()))
        self.summary_timer = single_shot(
            _SUMMARY_PAUSE_MS, partial(self._in_background, lambda each: each.start_summarising())
        )
        self._turns = Turns(lambda: bool(self.worklist and self.worklist.is_working), self._on_background_finished)
        self._remembered = {
            f"{widget.moduleName}/WorklistManifest": ui.manifestLineEdit,
            f"{widget.moduleName}/WorklistResults": ui.resultsLineEdit,
            f"{widget.moduleName}/Reviewer": ui.reviewerLineEdit,
        }
        for key, line in self._remembered.items():
            line.text = qt.QSettings().value(key) or ""
        self._connect_buttons()

    def update(self, workspace: Workspace | None, idle: str, installed: str) -> ButtonStates:
        ui = self._ui
        worklist = self.worklist
        ui.worklistFrame.visible = worklist is not None
        ui.reviewFrame.visible = worklist is not None or not ui.worklistSection.collapsed
        # On a laptop, the reason needs their room.
        ui.imageFrame.visible = not (
            worklist and worklist.workspace == workspace and workspace and len(workspace.study.scans) == 1
        )
        has_paths = ui.manifestLineEdit.text and ui.resultsLineEdit.text
        yield (
            ui.openWorklistButton,
            [idle, installed, "" if has_paths else _("Choose a manifest and its results first.")],
        )
        yield from self.review.update(workspace, idle)
        if worklist is None:
            return
        stops = worklist.cases.stops
        ui.worklistLabel.text = _("{place} of {count}, {done} done: {case}").format(
            place=worklist.place + 1,
            count=len(stops),
            done=sum(each.is_done for each in stops),
            case=worklist.stop.case.key,
        )
        yield ui.previousCaseButton, [idle, "" if worklist.place > 0 else _("This is the first case.")]
        yield ui.nextCaseButton, [idle, "" if worklist.place < len(stops) - 1 else _("This is the last case.")]
        yield ui.closeWorklistButton, [idle]
        if worklist.has_unsaved_work and not (self.save_timer.isActive() or self._has_failed_to_save):
            self.save_timer.start()

    def open(self) -> str:
        widget = self._widget
        self.close()
        for key, line in self._remembered.items():
            qt.QSettings().setValue(key, line.text)
        paths = (self._ui.manifestLineEdit.text, self._ui.resultsLineEdit.text)
        self.worklist = widget.logic.openWorklist(*paths, reader=self.review.reviewer)
        self._ui.worklistSection.collapsed = True
        self._ui.resultsTable.setFocus()  # letters are keys, and no longer go into a path
        _scroll_to_top(self._ui.worklistFrame)
        self._show(0)
        left_out = self.worklist.cases.left_out
        return _("Cases without results, which are left out: {count}.").format(count=left_out) if left_out else ""

    def close(self) -> str:
        if self.worklist is None:
            return ""
        self.review.keep_comment()
        self.worklist.close(self._widget.tasks.progress)
        self.worklist = None
        return _("Your work is saved, and the cohort's tables hold it.")

    def leave(self) -> None:
        """For a scene or an application that is closing, and cannot be held up."""
        worklist, self.worklist = self.worklist, None
        for timer in (self.save_timer, self.summary_timer, self._turns.timer):
            timer.stop()
        if worklist:
            try:
                self.review.keep_comment()
                worklist.summarise()
            except (InputError, OSError) as error:
                self._widget.tasks.report(error)
                logging.error("The worklist could not be saved: %s", error)
            finally:
                worklist.abandon()

    def _show(self, place: int) -> None:
        assert self.worklist is not None
        self.review.keep_comment()
        self._widget.buttons.stop_placing()
        try:
            workspace = self.worklist.show(place, self._widget.tasks.progress)
        finally:
            self._turns.timer.start()
            self.summary_timer.start()
        self._has_failed_to_save = False
        if not self.review.go_to_open(workspace):
            self._widget.showObject(workspace, next(iter(workspace.records()), None))

    def _step(self, step: int) -> None:
        if self.worklist and 0 <= self.worklist.place + step < len(self.worklist.cases.stops):
            self._show(self.worklist.place + step)

    def _on_signed(self, workspace: Workspace) -> str | None:
        worklist = self.worklist
        if not (worklist and worklist.workspace and worklist.workspace.get(STUDY) is workspace.get(STUDY)):
            return _("Every object has a verdict.")
        if (following := worklist.cases.next_open(worklist.place)) is not None:
            self._show(following)
            return None
        worklist.summarise(self._widget.tasks.progress)
        return _("Every case is done. The table is final.xlsx, in the results folder.")

    def _in_background(self, start: Callable[[SceneWorklist], None]) -> None:
        if self.worklist and not self._widget.tasks.is_busy:
            start(self.worklist)
            self._turns.timer.start()

    def _on_background_finished(self) -> None:
        if self.worklist is None:
            return
        if self._widget.tasks.is_busy:
            self._widget.tasks.afterwards(self._turns.timer.start)
            return
        try:
            self.worklist.collect()
        except (InputError, OSError) as error:  # leaving the case tries again
            self._has_failed_to_save = self.worklist.has_unsaved_work
            self._widget.tasks.report(error)
        else:
            self.summary_timer.start()
        self._widget.updateGui()

    def _connect_buttons(self) -> None:
        ui = self._ui
        run = self._widget.tasks.run
        dialog = qt.QFileDialog
        parent = self._widget.parent
        tables = f"{_('Tables')} (*.csv *.xlsx *.tsv *.txt)"
        choices = (
            (ui.manifestButton, ui.manifestLineEdit, lambda: dialog.getOpenFileName(parent, _("Manifest"), "", tables)),
            (ui.stacksButton, ui.manifestLineEdit, lambda: dialog.getExistingDirectory(parent, _("Folder of stacks"))),
            (ui.resultsButton, ui.resultsLineEdit, lambda: dialog.getExistingDirectory(parent, _("Results"))),
        )
        for button, line, ask in choices:
            button.connect("clicked()", partial(_choose_path, line, ask))
            line.connect("textChanged(QString)", lambda _text: self._widget.updateGui())
        ui.stacksButton.visible = self._widget.logic.method.finds_objects
        ui.worklistSection.connect("contentsCollapsed(bool)", lambda _is_collapsed: self._widget.updateGui())
        ui.openWorklistButton.connect("clicked()", lambda: run(self.open))
        ui.closeWorklistButton.connect("clicked()", lambda: run(self.close))
        ui.previousCaseButton.connect("clicked()", lambda: run(partial(self._step, -1)))
        ui.nextCaseButton.connect("clicked()", lambda: run(partial(self._step, 1)))


def _scroll_to_top(widget: qt.QWidget | None) -> None:
    while widget is not None and not widget.inherits("QScrollArea"):
        widget = widget.parentWidget()
    if widget is not None:
        widget.verticalScrollBar().value = 0


def _choose_path(line: qt.QLineEdit, ask: Callable[[], str]) -> None:
    line.text = ask() or line.text
