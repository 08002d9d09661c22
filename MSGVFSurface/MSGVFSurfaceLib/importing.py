"""The panel's section for importing a TIFF stack."""

from collections.abc import Callable
from typing import Any

import qt
from slicer.i18n import tr as _

from meanshiftseg.errors import InputError
from meanshiftseg.slicer_glue.app.packages import require_packages
from meanshiftseg.slicer_glue.panel.tasks import Tasks


class ImportSection:
    """Shows what a file says about itself, for the user to confirm or correct."""

    def __init__(self, ui: Any, tasks: Tasks, logic: Any, imported: Callable[[Any], None]) -> None:
        self._ui, self._tasks, self._logic, self._imported = ui, tasks, logic, imported
        self._spacing_boxes = (ui.spacingXSpinBox, ui.spacingYSpinBox, ui.spacingZSpinBox)
        self._declared_um: tuple[float | None, ...] = (None, None, None)
        self._declared_axes = ""
        ui.browseButton.connect("clicked()", self._browse)
        ui.pathLineEdit.connect("editingFinished()", lambda: self.open(ui.pathLineEdit.text))
        ui.axesLineEdit.connect("editingFinished()", lambda: tasks.run(self._describe))
        ui.importButton.connect("clicked()", lambda: tasks.run(self._import))
        self._path = ""

    def missing(self) -> str:
        return "" if self._path else _("Choose a TIFF file first.")

    def open(self, path: str) -> None:
        if path and path != self._path:
            self._path = self._ui.pathLineEdit.text = path
            self._ui.axesLineEdit.text = self._declared_axes = ""
            self._declared_um = (None, None, None)
            for box in self._spacing_boxes:
                box.value = 0
            self._tasks.run(self._describe)

    def _browse(self) -> None:
        self.open(qt.QFileDialog.getOpenFileName(self._ui.browseButton, _("Import"), "", _("TIFF (*.tif *.tiff)")))

    def _choices(self) -> dict[str, Any]:
        axes = self._ui.axesLineEdit.text.strip().upper()
        return {
            "axes": axes if axes not in ("", self._declared_axes) else None,
            "series": self._ui.seriesSpinBox.value or None,
        }

    def _describe(self) -> str:
        from meanshiftseg.files.tiff import describe_tiff

        require_packages()
        ui, choices = self._ui, self._choices()
        layout = describe_tiff(self._path, **choices)
        if choices["axes"] is None:
            ui.axesLineEdit.text = self._declared_axes = layout.axes
        ui.shapeLabel.text = " × ".join(map(str, layout.shape))
        ui.channelSpinBox.maximum, ui.timeSpinBox.maximum = layout.channels, layout.time_points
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
