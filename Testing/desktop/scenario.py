"""What every scenario starts from: an empty scene on a laptop's screen. It must end with a clean log."""

import sys
import tempfile
import unittest
from pathlib import Path

import SampleData
import slicer

from desktop import eyes, hands
from support.scene import assert_consistent, shown_column

_SCREEN_PX = (1366, 740)
"""A 1366 × 768 screen, less the window's title bar."""


class Scenario(unittest.TestCase):
    module = ""

    def setUp(self):
        window = slicer.util.mainWindow()
        window.showNormal()
        window.setGeometry(0, 20, *_SCREEN_PX)
        slicer.app.setActiveWindow(window)
        slicer.util.selectModule("Data")  # its tree is the strictest witness of the scene's events
        slicer.mrmlScene.Clear(False)
        slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
        print(file=sys.stderr)  # ends the runner's own line, which the log takes for an error
        hands.wait()
        slicer.app.errorLogModel().clear()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def tearDown(self):
        slicer.mrmlScene.Clear(False)
        hands.wait()
        assert eyes.complaints() == [], "\n".join(eyes.complaints())

    def open_panel(self, sample=None):
        if sample:
            source = SampleData.SampleDataLogic().sourceForSampleName(sample)
            self.volume = source.customDownloader(source)  # as its button in Sample Data does
        slicer.util.selectModule(self.module)
        self.panel = slicer.util.getModuleWidget(self.module)
        self.ui = self.panel.ui
        hands.wait_until(lambda: self.panel.warmUp.is_done)
        hands.wait()

    @property
    def workspace(self):
        return self.panel.nodes.workspace()

    @property
    def selected(self):
        return self.panel.results.selected

    def column(self, title):
        return shown_column(self.panel, title)

    def assert_selected_is_seen(self, views=eyes.SLICE_VIEWS):
        """Its outline is drawn on its own scan in each view, and all that the scene holds agrees."""
        for name in views:
            assert eyes.background_of(name) is self.workspace.get("Volume"), f"{name} shows another volume"
            assert eyes.shows_outline(name, self.selected), f"{name} does not show {self.selected.name}"
        assert_consistent(self.workspace)

    def save_and_reopen(self):
        path = str(self.folder / "scene.mrb")
        assert slicer.util.saveScene(path)
        slicer.mrmlScene.Clear(False)
        hands.wait()
        slicer.util.loadScene(path)
        hands.wait()

    def erase_in_segment_editor(self, start_lps, end_lps):
        """One stroke of the eraser in the red view. Segment Editor must be open."""
        editor = slicer.modules.SegmentEditorWidget.editor
        editor.setActiveEffectByName("Erase")
        editor.activeEffect().setCommonParameter("BrushRelativeDiameter", 10)
        hands.drag(start_lps, end_lps)
        editor.setActiveEffect(None)
        hands.wait()
