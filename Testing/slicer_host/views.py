"""The desktop's four views as MRML, with nothing drawn, and what their controllers do to a segmentation."""

import slicer

_ORIENTATIONS = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}


def add_views(application):
    """They are singletons, and so outlast the closing of a scene."""
    scene = application.GetMRMLScene()
    for name, orientation in _ORIENTATIONS.items():
        logic = slicer.vtkMRMLSliceLogic()
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
        view = logic.AddSliceNode(name)
        view.SetDefaultOrientation(orientation)
        view.SetOrientation(orientation)
        application.GetSliceLogics().AddItem(logic)
    view_3d = slicer.vtkMRMLViewNode()
    view_3d.SetLayoutName("1")
    scene.AddNode(view_3d)
    if scene.GetFirstNodeByClass("vtkMRMLCrosshairNode") is None:
        scene.AddNewNodeByClass("vtkMRMLCrosshairNode")
    lay_out(application)
    selector = _SegmentSelector(scene)
    scene.AddObserver(scene.NodeAddedEvent, selector.choose)
    scene.AddObserver(scene.NodeRemovedEvent, selector.choose)


def lay_out(application):
    for logic in application.GetSliceLogics():
        logic.GetSliceNode().SetMappedInLayout(True)
        logic.ResizeSliceNode(480, 300)
    if application.GetMRMLScene().GetFirstNodeByClass("vtkMRMLCameraNode") is None:
        application.GetMRMLScene().AddNewNodeByClass("vtkMRMLCameraNode").SetLayoutName("1")


def slice_view(name):
    return slicer.mrmlScene.GetNodeByID(f"vtkMRMLSliceNode{name}")


def background_of(name):
    layers = slicer.mrmlScene.GetNodeByID(f"vtkMRMLSliceCompositeNode{name}")
    return slicer.mrmlScene.GetNodeByID(layers.GetBackgroundVolumeID() or "")


class _SegmentSelector:
    """A slice controller's list of segments, with a tick for each visible one.

    Refilled for a removal or a change, it hides any segment whose addition it has not been told of yet.
    """

    def __init__(self, scene):
        self._scene, self._node, self._tags, self._known = scene, None, [], set()

    def choose(self, *_):
        node = self._scene.GetFirstNodeByClass("vtkMRMLSegmentationNode")
        if node is not self._node:
            for tag in self._tags:
                self._node.RemoveObserver(tag)
            events = slicer.vtkSegmentation
            self._node, self._tags = node, []
            if node:
                self._note()
                self._tags = [
                    node.AddObserver(events.SegmentAdded, self._note),
                    node.AddObserver(events.SegmentRemoved, self._hide_unknown),
                ]

    def _note(self, *_):
        self._known = set(self._node.GetSegmentation().GetSegmentIDs())

    def _hide_unknown(self, *_):
        for segment_id in set(self._node.GetSegmentation().GetSegmentIDs()) - self._known:
            if not self._scene.IsImporting() and self._node.GetDisplayNode():
                self._node.GetDisplayNode().SetSegmentVisibility(segment_id, False)
