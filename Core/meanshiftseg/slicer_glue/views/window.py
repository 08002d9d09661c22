"""The grey window of a chest CT."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from slicer import vtkMRMLScalarVolumeNode

LUNG_WINDOW_HU = 1500.0
LUNG_LEVEL_HU = -600.0

_OFFERED = "MeanShiftSegmentation.LungWindowOffered"


def offer_lung_window(volume: vtkMRMLScalarVolumeNode) -> None:
    """Set the lung window, once, unless the user has set one.

    A window counts as not the user's if it is automatic, or the one that Slicer took from the DICOM header.
    """
    display = volume.GetDisplayNode()
    if display is None or volume.GetAttribute(_OFFERED):
        return
    volume.SetAttribute(_OFFERED, "true")
    window_and_level = (display.GetWindow(), display.GetLevel())
    is_from_header = display.GetNumberOfWindowLevelPresets() > 0 and window_and_level == (
        display.GetWindowPreset(0),
        display.GetLevelPreset(0),
    )
    if display.GetAutoWindowLevel() or is_from_header:
        display.AutoWindowLevelOff()
        display.SetWindowLevel(LUNG_WINDOW_HU, LUNG_LEVEL_HU)
