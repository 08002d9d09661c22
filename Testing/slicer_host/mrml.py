"""A real MRML scene with Slicer's module logics, and no Qt."""

import atexit
import shutil
import tempfile
from functools import cache
from types import SimpleNamespace

import pytest
from vtkmodules.vtkCommonCore import vtkCollection

slicer = pytest.importorskip("slicer", exc_type=ImportError)  # the reason names any missing system library
from slicer_host import views  # noqa: E402

_LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "Units": "vtkSlicerUnitsLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Models": "vtkSlicerModelsLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Transforms": "vtkSlicerTransformLogic",
    "Cameras": "vtkSlicerCamerasModuleLogic",
    "Terminologies": "vtkSlicerTerminologiesModuleLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
}


@cache
def application_logic():
    """Start MRML, once: sets ``slicer.mrmlScene`` and ``slicer.modules.<name>.logic()``."""
    folder = tempfile.mkdtemp(prefix="slicer-host-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)
    application = slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    application.SetTemporaryPath(folder)
    application.SetSliceLogics(vtkCollection())
    application.SetViewLogics(vtkCollection())

    # Reading a .mrb unpacks it into the cache.
    cache_manager, io_manager = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    cache_manager.SetRemoteCacheDirectory(folder)
    io_manager.SetCacheManager(cache_manager)
    scene.SetCacheManager(cache_manager)
    scene.SetDataIOManager(io_manager)

    slicer.modules = SimpleNamespace()
    for name, class_name in _LOGICS.items():
        logic = getattr(slicer, class_name)()
        logic.SetMRMLApplicationLogic(application)
        application.SetModuleLogic(name, logic)
        logic.SetMRMLScene(scene)
        setattr(slicer.modules, name.lower(), SimpleNamespace(logic=lambda logic=logic: logic))
    views.add_views(application)
    return application


def empty_scene():
    """``slicer.mrmlScene``, as after File > Close Scene."""
    scene = application_logic().GetMRMLScene()
    scene.Clear(False)
    views.lay_out(application_logic())
    return scene
