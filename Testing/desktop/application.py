"""How a panel gets on with the rest of the application."""

from unittest import mock

import qt
import slicer

from desktop import hands
from desktop.scenario import Scenario
from meanshiftseg.phantoms.chest import two_nodules
from meanshiftseg.slicer_glue.panel import tasks
from support.scene import assert_consistent, point_list
from support.stored import unpack_format_1


class ApplicationScenarios(Scenario):
    module = "PriorMeanShift"

    def test_a_run_goes_on_when_the_user_leaves_the_module(self):
        self.open_panel("ChestPhantom")
        self.ui.seedsSelector.setCurrentNode(point_list(two_nodules().seeds))
        hands.wait()
        qt.QTimer.singleShot(0, lambda: slicer.util.selectModule("Data"))
        with mock.patch.object(tasks, "_QUIET_S", 0):  # as in a long run, events are handled from the start
            self.ui.segmentButton.click()
        assert slicer.util.selectedModule() == "Data"
        self.open_panel()
        assert self.column("Status") == ["accepted", "accepted"]

    def test_keys_do_nothing_in_another_module(self):
        self.open_panel("ChestPhantom")
        slicer.util.selectModule("Data")
        hands.type_key("C")
        assert self.workspace is None

    def test_a_message_can_be_copied(self):
        self.open_panel()
        self.panel.files.open(str(self.folder))
        label = self.ui.messageLabel
        assert "holds no results" in label.text
        assert hands.is_on_screen(label)
        assert label.textInteractionFlags & qt.Qt.TextSelectableByMouse

    def test_work_goes_on_after_reload(self):
        self.open_panel("ChestPhantom")
        solid_lps, faint_lps = two_nodules().seeds
        hands.press(self.ui.clickButton)
        hands.click_at(solid_lps)
        former = self.panel

        former.onReload()
        self.open_panel()
        hands.press(self.ui.clickButton)
        hands.click_at(faint_lps)

        assert self.panel is not former
        assert self.column("Name") == ["Nodule 1", "Nodule 2"]
        self.assert_selected_is_seen()

    def test_a_scene_of_the_first_release_opens_whole(self):
        slicer.util.loadScene(str(unpack_format_1(self.folder) / "scene.mrb"))
        for self.module, counts in (("PriorMeanShift", [4, 3]), ("MSGVFSurface", [2])):
            self.open_panel()
            assert [len(each.records()) for each in self.panel.logic.workspaces()] == counts
            for workspace in self.panel.logic.workspaces():
                self.ui.volumeSelector.setCurrentNode(workspace.get("Volume"))
                assert_consistent(workspace)
                hands.click_row(self.ui.resultsTable, 1)
                self.assert_selected_is_seen()
