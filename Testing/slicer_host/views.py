"""Slice and 3D views drawn off screen by Slicer's own displayable managers."""

import numpy as np
import slicer
import vtkmodules.vtkRenderingFreeType
import vtkmodules.vtkRenderingOpenGL2  # noqa: F401
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkRenderingCore import (
    vtkActor2D,
    vtkImageMapper,
    vtkRenderer,
    vtkRenderWindow,
    vtkRenderWindowInteractor,
    vtkWindowToImageFilter,
)

from slicer_host.mrml import application_logic

_SLICE_MANAGERS = (
    "vtkMRMLModelSliceDisplayableManager",
    "vtkMRMLSegmentationsDisplayableManager2D",
    "vtkMRMLTransformsDisplayableManager2D",
    "vtkMRMLMarkupsDisplayableManager",
)


def _picture(view_node, factory, managers, size, prepare):
    window, renderer, interactor = vtkRenderWindow(), vtkRenderer(), vtkRenderWindowInteractor()
    window.SetOffScreenRendering(True)
    window.SetSize(size, size)
    window.AddRenderer(renderer)
    interactor.SetRenderWindow(window)
    factory.SetMRMLApplicationLogic(application_logic())
    for name in managers:
        if not factory.IsDisplayableManagerRegistered(name):
            factory.RegisterDisplayableManager(name)
    prepare(renderer)
    group = slicer.vtkMRMLDisplayableManagerGroup()
    group.Initialize(factory, renderer)
    group.SetMRMLDisplayableNode(view_node)
    view_node.Modified()
    window.Render()
    if renderer.VisibleActorCount() and view_node.IsA("vtkMRMLViewNode"):
        renderer.ResetCamera()
        renderer.GetActiveCamera().Zoom(1.25)
    grab = vtkWindowToImageFilter()
    grab.SetInput(window)
    grab.ReadFrontBufferOff()
    grab.Update()
    pixels = np.array(vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars()).reshape(size, size, 3)[::-1])
    group.SetMRMLDisplayableNode(None)
    return pixels


def slice_picture(volume, orientation, center_ras, width, size):
    logic = slicer.vtkMRMLSliceLogic()
    logic.SetMRMLApplicationLogic(application_logic())
    logic.SetMRMLScene(slicer.mrmlScene)
    node = logic.AddSliceNode(f"View{slicer.mrmlScene.GetNumberOfNodesByClass('vtkMRMLSliceNode')}")
    logic.GetSliceCompositeNode().SetBackgroundVolumeID(volume.GetID())
    node.SetOrientation(orientation)
    node.SetDimensions(size, size, 1)
    node.SetFieldOfView(width, width, 1)
    node.JumpSliceByCentering(*center_ras)

    def show_image(renderer):
        mapper, actor = vtkImageMapper(), vtkActor2D()
        mapper.SetColorWindow(255)
        mapper.SetColorLevel(127.5)
        mapper.SetInputConnection(logic.GetImageDataConnection())
        actor.SetMapper(mapper)
        actor.GetProperty().SetDisplayLocationToBackground()
        renderer.AddViewProp(actor)

    return _picture(
        node, slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance(), _SLICE_MANAGERS, size, show_image
    )


def picture_3d(size):
    def aim(renderer):
        renderer.SetBackground(0.45, 0.47, 0.72)
        renderer.GetActiveCamera().SetPosition(1, 2, 1)
        renderer.GetActiveCamera().SetViewUp(0, 0, 1)

    factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
    view = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLViewNode")
    return _picture(view, factory, ["vtkMRMLModelDisplayableManager"], size, aim)
