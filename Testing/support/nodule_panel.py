"""Three nodules in the nodule panel, and what the panel shows of them."""

from types import SimpleNamespace

from scipy import ndimage

from meanshiftseg.phantoms.chest import ball, chest_ct
from meanshiftseg.slicer_glue.scene.volumes import add_volume
from slicer_host import user
from slicer_host.application import settle

CENTERS = [(-16, -10, 0), (12, -12, 3), (0, 15, -3)]


def three_nodules(radius_mm=5.0):
    return chest_ct([ball(CENTERS[0], radius_mm), ball(CENTERS[1], 4), ball(CENTERS[2], 6)], extent_mm=(64, 64, 40))


def clicked(panel, *points):
    """Load a scan, click on it, and give the nodes."""
    volume = add_volume(three_nodules(), "CT")
    panel.ui.volumeSelector.setCurrentNode(volume)
    user.press(panel, "clickButton")
    for point in points:
        user.click_in_view(panel, point)
    return nodes(panel)


def nodes(panel):
    workspace = panel.nodes.workspace()
    return SimpleNamespace(
        **{role.lower(): workspace.get(role) for role in ("Volume", "Seeds", "Segmentation", "Table")}
    )


def shrink(panel, work, index):
    segment_id = user.segment_ids(work.segmentation)[index]
    smaller = ndimage.binary_erosion(user.voxels_of(work.segmentation, segment_id, work.volume), iterations=2)
    user.paint(work.segmentation, segment_id, work.volume, smaller)
    settle(panel)
    return segment_id, smaller


def reasons(panel):
    return [row["reason"] for row in user.table_rows(nodes(panel).table)]


def counts(panel):
    """Segments, seeds, table rows, shown rows, ellipsoids and axes."""
    work = nodes(panel)
    return {
        len(user.segment_ids(work.segmentation)),
        work.seeds.GetNumberOfControlPoints(),
        work.table.GetNumberOfRows(),
        panel.ui.resultsTable.rowCount,
        len(user.models("ellipsoid")),
        len(user.models("long axis")),
    }
