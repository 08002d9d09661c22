"""The panel's section for importing a TIFF stack."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import qt
from slicer.i18n import tr as _

from meanshiftseg.errors import InputError
from meanshiftseg.files.messages import error_message
from meanshiftseg.slicer_glue.app.packages import require_packages
from meanshiftseg.slicer_glue.panel.messages import in_users_language
from meanshiftseg.slicer_glue.panel.tasks import Action, Tasks
from MSGVFSurfaceLib.logic import MSGVFSurfaceLogic

if TYPE_CHECKING:
    from slicer import vtkMRMLScalarVolumeNode


class ImportSection:
    """Shows what a file says about itself, for the user to confirm or correct. It is open only while it is needed."""

    def __init__(
        self,
        ui: SimpleNamespace,
        tasks: Tasks,
        logic: MSGVFSurfaceLogic,
        imported: Callable[[vtkMRMLScalarVolumeNode], None],
    ) -> None:
        self._ui = ui
        self._tasks = tasks
        self._logic = logic
        self._imported = imported
        self._spacing_boxes = (ui.spacingXSpinBox, ui.spacingYSpinBox, ui.spacingZSpinBox)
        self._declared_um: tuple[float | None, ...] = (None, None, None)
        self._declared_axes = ""
        self._path = ""
        ui.showImportButton.connect("clicked()", self._browse)
        ui.browseButton.connect("clicked()", self._browse)
        ui.pathLineEdit.connect("editingFinished()", lambda: self.open(ui.pathLineEdit.text))
        ui.axesLineEdit.connect("editingFinished()", lambda: self._run(self._describe))
        ui.importButton.connect("clicked()", lambda: self._run(self._import))
        ui.cancelImportButton.connect("clicked()", self._close)

    def missing(self) -> str:
        return "" if self._path else _("Choose a TIFF file first.")

    def open(self, path: str) -> None:
        if path and path != self._path:
            self._path = self._ui.pathLineEdit.text = path
            self._ui.axesLineEdit.text = self._declared_axes = ""
            self._declared_um = (None, None, None)
            for box in self._spacing_boxes:
                box.value = 0
            self._ui.importFrame.visible = True
            self._run(self._describe)

    def _close(self) -> None:
        self._path = self._ui.pathLineEdit.text = ""
        self._ui.showImportButton.setFocus()  # or the focus would move on, and scroll the panel
        self._ui.importFrame.visible = False

    def _browse(self) -> None:
        self.open(qt.QFileDialog.getOpenFileName(self._ui.browseButton, _("Import"), "", _("TIFF (*.tif *.tiff)")))

    def _run(self, action: Action) -> None:
        """What there is to say stands in the form, since the panel's own line is then out of sight."""

        def task() -> None:
            try:
                message = action() or ""
            except InputError as error:
                message = in_users_language(error_message(error))
            self._ui.importMessageLabel.text = message
            self._ui.importMessageLabel.visible = bool(message)

        if self._path:
            self._tasks.run(task)

    def _choices(self) -> dict[str, Any]:
        axes = self._ui.axesLineEdit.text.strip().upper()
        return {
            "axes": axes if axes not in ("", self._declared_axes) else None,
            "series": self._ui.seriesSpinBox.value or None,
        }

    def _describe(self) -> str:
        require_packages()
        from meanshiftseg.files.tiff import describe_tiff

        ui = self._ui
        choices = self._choices()
        layout = describe_tiff(self._path, **choices)
        if choices["axes"] is None:
            ui.axesLineEdit.text = self._declared_axes = layout.axes
        ui.shapeLabel.text = " × ".join(map(str, layout.shape))
        ui.channelSpinBox.maximum = layout.channels
        ui.timeSpinBox.maximum = layout.time_points
        self._declared_um = layout.spacing_um
        for box, size_um in zip(self._spacing_boxes, layout.spacing_um, strict=True):
            box.value = box.value or size_um or 0
        return "" if all(layout.spacing_um) else _("The file does not give its whole voxel size; type it in.")

    def _import(self) -> None:
        self._describe()
        # A size that the user left alone keeps the digits that its box does not show.
        spacing_um = [
            declared if declared and round(declared, box.decimals) == box.value else box.value
            for box, declared in zip(self._spacing_boxes, self._declared_um, strict=True)
        ]
        if not all(spacing_um):
            raise InputError(_("The voxel size is not known; type in its x, y and z in µm."))
        nodes = self._logic.importStack(
            self._path, spacing_um, time_point=self._ui.timeSpinBox.value, **self._choices()
        )
        self._imported(nodes[self._ui.channelSpinBox.value - 1])
        self._close()
