"""2D images, and every time point of a movie."""

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from scipy import ndimage, special

import meanshiftseg as ms
from meanshiftseg.cli.main import main
from meanshiftseg.model.reasons import Code
from support.nuclei import enclosed_volume, is_closed
from support.studies import read_rows

PIXEL_UM = 0.25
CENTERS = [(8.0, 8.0), (22.0, 9.0), (15.0, 22.0)]
AREA = np.pi * 5 * 3.5


def plane(scale=1.0):
    y, x = PIXEL_UM * np.indices((120, 128))
    dye = sum(np.hypot((x - cx) / 5, (y - cy) / 3.5) < scale for cx, cy in CENTERS)
    return np.random.default_rng(0).poisson(100 + 400 * ndimage.gaussian_filter(1.0 * dye, 1)).astype(np.uint16)


def image_2d():
    image = sitk.GetImageFromArray(plane())
    image.SetSpacing((PIXEL_UM, PIXEL_UM))
    return image


def write(path, pixels, **metadata):
    tifffile.imwrite(path, pixels, imagej=True, resolution=(1 / PIXEL_UM,) * 2, metadata={"unit": "um", **metadata})
    return str(path)


@pytest.mark.parametrize("seeds", [None, CENTERS])
def test_a_2d_image_gives_areas(seeds):
    surfaces = ms.segment_surfaces(image_2d(), seeds, unit="um")
    perimeter = 4 * 5 * special.ellipe(1 - 0.7**2)
    assert [each.status for each in surfaces] == ["accepted"] * 3
    for surface in surfaces:
        found = surface.measurements
        assert "volume_um3" not in found
        assert (found["area_um2"], found["perimeter_um"]) == pytest.approx((AREA, perimeter), rel=0.03)
        assert (found["major_axis_um"], found["minor_axis_um"]) == pytest.approx((10, 7), rel=0.03)
        assert found["circularity"] == pytest.approx(4 * np.pi * AREA / perimeter**2, abs=0.02)
        assert surface.mask.GetDimension() == 2
        assert ms.measure(image_2d(), surface.mask, unit="um")["area_um2"] == found["area_um2"]
        assert is_closed(surface.outline)
        assert enclosed_volume(surface.outline) == pytest.approx(AREA * PIXEL_UM, rel=0.03)


def test_corrections_and_refining_work_in_2d():
    def area(**options):
        return ms.segment_surface(image_2d(), CENTERS[0], **options).measurements["area"]

    assert area(looseness=-0.5) < 0.95 * AREA < 1.05 * AREA < area(looseness=0.5)
    assert area(exclude=[(12, 8)]) < area() < area(include=[(8, 13)])
    rough, half = (ms.segment_surface(image_2d(), CENTERS[0], looseness=each).mask for each in (-0.5, -1))
    assert area(initial=rough) == pytest.approx(AREA, rel=0.05)
    assert area(initial=half) == pytest.approx(AREA, rel=0.1)
    for erosion, code in ((2, Code.STRANDED), (4, Code.NO_OBJECT), (6, Code.NO_OBJECT)):
        dab = sitk.BinaryErode(half, (erosion, erosion), boundaryToForeground=False)
        assert ms.segment_surface(image_2d(), CENTERS[0], initial=dab).has_reason(code)


def test_a_2d_file_through_the_command_line(tmp_path):
    path = write(tmp_path / "a.tif", plane())
    assert main(["surface", path, "--label-tiff", "--out", str(tmp_path / "out")]) == 0
    assert [float(row["area_um2"]) for row in read_rows(tmp_path / "out")] == pytest.approx([AREA] * 3, rel=0.03)
    assert tifffile.imread(tmp_path / "out" / "labels.tif").squeeze().shape == plane().shape


def test_nodules_need_a_whole_scan(tmp_path, capsys):
    assert (
        main(["nodule", write(tmp_path / "a.tif", plane()), "--seed-ijk", "9", "9", "0", "--out", str(tmp_path)]) == 2
    )
    assert "single plane" in capsys.readouterr().err
    with pytest.raises(ms.InputError, match="2D"):
        ms.segment_nodule(image_2d(), (8, 8, 0))


@pytest.mark.parametrize("how", ["command", "folder", "manifest"])
def test_every_time_point_of_a_movie_gets_its_rows(tmp_path, how):
    scales = (0.8, 1.0, 1.1)
    path = write(tmp_path / "a.tif", np.array(list(map(plane, scales))), axes="TYX", finterval=2, tunit="min")
    (tmp_path / "study.csv").write_text("case,image\nmovie,a.tif\n")
    sources = {"folder": tmp_path, "manifest": tmp_path / "study.csv"}
    arguments = ["surface", path] if how == "command" else ["batch", "surface", str(sources[how]), "--jobs", "1"]
    assert main([*arguments, "--out", str(tmp_path / "out")]) == 0
    rows = read_rows(tmp_path / "out")
    assert [(row["time_point"], row["time_s"]) for row in rows[::3]] == [("1", "0"), ("2", "120"), ("3", "240")]
    assert [float(row["area_um2"]) for row in rows] == pytest.approx(AREA * np.repeat(scales, 3) ** 2, rel=0.04)


def test_slices_that_were_saved_as_time_points_do_not_pass_for_a_movie(tmp_path, capsys):
    path = write(tmp_path / "a.tif", np.array([plane()] * 3), axes="TYX", spacing=0.5)
    assert main(["surface", path, "--out", str(tmp_path / "out")]) == 2
    assert "give the right axes" in capsys.readouterr().err
    assert ms.read_image(path, axes="TYX", time_point=2).GetSize() == (128, 120, 1)
