"""Takes the tutorials' pictures and the Sample Data thumbnails, by running both panels on the phantoms.

cd Testing && python -m slicer_host.screenshots
"""

import tempfile

import numpy as np
import slicer
from PIL import Image

from meanshiftseg.geometry.grid import swap_ras_lps
from meanshiftseg.phantoms.chest import two_nodules, wall_attached_nodule
from meanshiftseg.phantoms.microscopy import nuclei_cluster, widefield_nucleus
from meanshiftseg.slicer_glue.scene.volumes import add_volume
from slicer_host import application, user, views
from slicer_host.mrml import empty_scene

VIEW_SIZE = 400
PANEL_WIDTH = 560


def load(panel, phantom, name):
    """Show a phantom in the panel, and take its thumbnail."""
    empty_scene()
    volume = add_volume(phantom.image, name)
    volume.GetDisplayNode().AutoWindowLevelOff()
    values = slicer.util.arrayFromVolume(volume)
    volume.GetDisplayNode().SetWindowLevelMinMax(
        *((-1100, 400) if values.min() < -500 else np.percentile(values, (1, 99.9)))
    )
    application.settle(panel)
    width = volume.GetSpacing()[0] * values.shape[2]
    thumbnail = views.slice_picture(volume, "Axial", (0, 0, phantom.seeds[0][2]), width, 110)
    Image.fromarray(thumbnail).save(panel.resourcePath(f"Icons/{name}.png"))
    return volume


def slices(volume, center_lps, width, orientations=("Axial", "Coronal")):
    return [views.slice_picture(volume, each, swap_ras_lps(center_lps), width, VIEW_SIZE) for each in orientations]


def save(name, pictures, panel=None):
    """The views side by side, or in a square beside the panel."""
    if panel:
        panel.parent.resize(PANEL_WIDTH, 2 * VIEW_SIZE)
        panel.parent.show()
        slicer.app.processEvents()
        with tempfile.TemporaryDirectory() as folder:
            panel.parent.grab().save(f"{folder}/panel.png")
            left = np.array(Image.open(f"{folder}/panel.png").convert("RGB"))
        square = np.vstack([np.hstack(pictures[:2]), np.hstack(pictures[2:])])
        pictures = [left, np.pad(square, ((0, len(left) - len(square)), (0, 0), (0, 0)))]
    Image.fromarray(np.hstack(pictures)).save(
        application.ROOT / "Resources" / "Screenshots" / f"{name}.png", optimize=True
    )


def click(panel, seeds):
    user.press(panel, "clickButton")
    for seed in seeds:
        user.click_in_view(panel, seed)


def nodule_pictures(panel):
    phantom = wall_attached_nodule()
    volume = load(panel, phantom, "WallNodulePhantom")
    click(panel, phantom.seeds)
    first = slices(volume, phantom.seeds[0], 40, ["Axial"])
    user.press(panel, "showRejectedCheckBox")
    user.press(panel, "nextCandidateButton")
    save("nodule-candidates", first + slices(volume, phantom.seeds[0], 40, ["Axial"]))

    phantom = two_nodules()
    volume = load(panel, phantom, "ChestPhantom")
    click(panel, phantom.seeds)
    whole = slices(volume, (0, 0, 0), 60, ["Axial"])
    close = slices(volume, phantom.seeds[0], 24, ["Axial"]) + slices(volume, phantom.seeds[1], 28)
    save("nodule-panel", whole + close, panel)


def surface_pictures(panel):
    phantom = widefield_nucleus()
    volume = load(panel, phantom, "WidefieldPhantom")
    panel.form.editors["radius"].value = phantom.radius
    click(panel, phantom.seeds)
    user.press(panel, "compareButton")
    compared = slices(volume, (0, 0, 0), 8, ["Coronal"])
    user.press(panel, "compareButton")
    user.press(panel, "fieldButton")
    save("surface-field", compared + slices(volume, (0, 0, 0), 8))

    phantom = nuclei_cluster()
    volume = load(panel, phantom, "NucleiPhantom")
    panel.form.editors["radius"].value = phantom.radius
    user.press(panel, "findAllButton")
    corner = phantom.seeds[0]
    planes = [
        slices(volume, np.eye(3)[axis] * corner, 18, [name])[0]
        for axis, name in ((2, "Axial"), (1, "Coronal"), (0, "Sagittal"))
    ]
    save("surface-panel", [planes[0], views.picture_3d(VIEW_SIZE), *planes[1:]], panel)


if __name__ == "__main__":
    application.start()
    for module, take in (("PriorMeanShift", nodule_pictures), ("MSGVFSurface", surface_pictures)):
        with application.open_panel(module) as widget:
            take(widget)
