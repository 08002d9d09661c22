"""What is on the screen: the pixels of the views, the text in them, and the log."""

import os
from pathlib import Path

import ctk
import numpy as np
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkRenderingCore import vtkWindowToImageFilter

from desktop.hands import leave_the_views, slice_widget, wait
from meanshiftseg.geometry.grid import swap_ras_lps

SLICE_VIEWS = ("Red", "Green", "Yellow")

_LEAST_OUTLINE_PX = 20
_SAME_COLOR = 12
_LEVEL_COLUMN = 2
_HARMLESS_LEVELS = ("Trace", "Debug", "Info", "Status")


def pixels(view):
    """Rows from the bottom up, with red, green and blue from 0 to 255."""
    view.forceRender()
    camera = vtkWindowToImageFilter()
    camera.SetInput(view.renderWindow())
    camera.Update()
    width, height, _ = camera.GetOutput().GetDimensions()
    return vtk_to_numpy(camera.GetOutput().GetPointData().GetScalars()).reshape(height, width, -1)[..., :3].astype(int)


def shows_outline(view_name, record):
    """Whether a slice view has a line in the object's colour."""
    difference = np.abs(pixels(slice_widget(view_name).sliceView()) - 255 * np.array(record.entry.color))
    return np.count_nonzero(difference.max(axis=2) < _SAME_COLOR) >= _LEAST_OUTLINE_PX


def shows_in_3d(record):
    """Whether the middle of the 3D view has the object's hue, however it is lit."""
    image = pixels(slicer.app.layoutManager().threeDWidget(0).threeDView())
    height, width, _ = image.shape
    middle = image[2 * height // 5 : 3 * height // 5, 2 * width // 5 : 3 * width // 5].reshape(-1, 3) + 1e-6
    color = np.array(record.entry.color)
    cosines = middle @ color / np.linalg.norm(middle, axis=1) / np.linalg.norm(color)
    return np.mean(cosines > 0.995) > 0.8


def texts_in(view_name):
    renderer = slice_widget(view_name).sliceView().renderWindow().GetRenderers().GetFirstRenderer()
    return [each.GetInput() for each in renderer.GetViewProps() if each.IsA("vtkTextActor") and each.GetVisibility()]


def center_lps(view_name):
    return swap_ras_lps(slicer.util.arrayFromVTKMatrix(slice_widget(view_name).mrmlSliceNode().GetSliceToRAS())[:3, 3])


def background_of(view_name):
    return slice_widget(view_name).sliceLogic().GetBackgroundLayer().GetVolumeNode()


def complaints():
    """The log's warnings and errors since it was last cleared."""
    log = slicer.app.errorLogModel()
    levels = [log.data(log.index(row, _LEVEL_COLUMN)) for row in range(log.rowCount())]
    return [log.logEntryDescription(row) for row, level in enumerate(levels) if level not in _HARMLESS_LEVELS]


def take_picture(name):
    """Save the main window, if pictures were asked for."""
    if folder := os.environ.get("MEANSHIFTSEG_PICTURES"):
        leave_the_views()
        slicer.util.findChild(slicer.util.mainWindow(), "DataProbeCollapsibleWidget").text = "Data Probe"  # no path
        slicer.util.mainWindow().statusBar().hide()  # the runner's own output lights its error sign
        wait()
        slicer.util.forceRenderAllViews()
        ctk.ctkWidgetsUtils.grabWidget(slicer.util.mainWindow()).save(str(Path(folder) / f"{name}.png"))
        slicer.util.mainWindow().statusBar().show()
