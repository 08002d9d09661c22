import pytest

try:
    import slicer

    from slicer_host import application
    from slicer_host.mrml import empty_scene
except ImportError as error:
    pytest.skip(f"slicer-core cannot be loaded: {error}", allow_module_level=True)

from meanshiftseg.phantoms.chest import two_nodules
from meanshiftseg.phantoms.microscopy import nuclei_cluster
from meanshiftseg.slicer_glue.scene.volumes import add_volume
from PriorMeanShift import PriorMeanShiftLogic
from slicer_host import user
from support.four_nodules import CENTERS, four_nodules


@pytest.fixture(autouse=True)
def scene():
    yield empty_scene()
    vars(slicer.modules).pop("SegmentEditorWidget", None)
    for name in ("PriorMeanShift", "MSGVFSurface"):
        application.unload_module(name)


@pytest.fixture
def app():
    application.start_or_skip()
    return slicer.app


@pytest.fixture
def nodule_panel(app):
    with application.open_panel("PriorMeanShift") as widget:
        yield widget


@pytest.fixture
def surface_panel(app):
    with application.open_panel("MSGVFSurface") as widget:
        yield widget


@pytest.fixture(scope="session")
def chest():
    return two_nodules()


@pytest.fixture(scope="session")
def nuclei():
    return nuclei_cluster()


@pytest.fixture
def logic():
    return PriorMeanShiftLogic()


@pytest.fixture
def workspace(logic):
    return logic.run(add_volume(four_nodules(), "CT"), user.point_list(CENTERS[:3])).workspace


@pytest.fixture
def later(logic, workspace):
    return logic.followUp(workspace, add_volume(four_nodules(5), "Later"), 100).workspace
