import json

import pytest

from meanshiftseg import InputError
from meanshiftseg.files.seeds import Position, read_seeds
from slicer_host.mrml import empty_scene, slicer
from support.runs import noise_volume

GRID = noise_volume().grid
POINT_LPS = (-23.0, 16.5, -194.0)  # voxel i=10, j=5, k=3


def read(path, text, image_name=""):
    path.write_text(text, encoding="utf-8")
    return [tuple(seed.position.lps(GRID).round(6)) for seed in read_seeds(path, image_name)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "l,p,s\n-23,16.5,-194"),
        ("a.csv", "# l,p,s\n-2.3e+01,1.65e+01,-1.94e+02"),
        ("a.csv", "R;A;S\n23;-16,5;-194"),
        ("a.tsv", "k\tj\ti\n3\t5\t10"),
        ("a.csv", "l,p,s,r,a\n,,-194,23,-16.5"),
        ("a.csv", "label,l,p,s,defined\nF-1,-23,16.5,-194,1\nF-2,0,0,0,0"),
        ("a.csv", "seriesuid,coordX,coordY,coordZ,diameter_mm\n1.2.3,-23,16.5,-194,5\n1.2,0,0,0,5\n1.2.34,0,0,0,5"),
        ("a.fcsv", "# CoordinateSystem = 0\n# columns = id,x,y,z\nn_0,23,-16.5,-194"),
    ],
)
def test_one_seed_in_every_spelling(tmp_path, name, text):
    assert read(tmp_path / name, text, "1.2.3.mhd") == [POINT_LPS]


@pytest.mark.parametrize("name", ["points.mrk.json", "points.fcsv"])
@pytest.mark.parametrize("is_ras", [False, True])
def test_point_lists_that_slicer_saved(tmp_path, name, is_ras):
    points = empty_scene().AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    points.AddControlPoint((23, -16.5, -194), 'left, "upper" é')
    points.UnsetNthControlPointPosition(points.AddControlPoint((1, 2, 3)))
    storage = (
        slicer.vtkMRMLMarkupsFiducialStorageNode() if name.endswith("fcsv") else slicer.vtkMRMLMarkupsJsonStorageNode()
    )
    points.GetScene().AddNode(storage)
    storage.SetCoordinateSystem(storage.CoordinateSystemRAS if is_ras else storage.CoordinateSystemLPS)
    storage.SetFileName(str(tmp_path / name))
    assert storage.WriteData(points)
    (seed,) = read_seeds(tmp_path / name)
    assert (seed.name, tuple(seed.position.lps(GRID))) == ('left, "upper" é', POINT_LPS)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "x,y,z\n-23,16.5,-194", "could be LPS, RAS or voxels"),
        ("a.csv", "-23,16.5,-194", "so that their system is known"),
        ("a.csv", "l,p,s\n-23,,-194", "line 2: a coordinate is missing"),
        ("a.csv", "l,p,s\n23,-16.5,-194", "RAS and LPS swapped"),
        ("a.csv", "i,j,k\n24,0,0", r"IJK \(24, 0, 0\) is outside"),
        ("a.csv", "l,p,s\n", "no seeds"),
        ("a.csv", "case,l,p,s\na,1,2,3\nb,1,2,3", "run it as a batch"),
        ("a.csv", "l,p,s\n" + "1,2,3\n" * 20_001, "at most 20000"),
        ("a.xlsx", "PK", "workbook"),
        ("a.fcsv", "n_0,23,-16.5,-194", "does not declare"),
        ("a.mrk.json", json.dumps({"markups": [{"controlPoints": [{"position": POINT_LPS}]}]}), "does not declare"),
        ("a.mrk.json", json.dumps({"markups": [{"type": "Line"}]}), "give a point list"),
        ("a.mrk.json", '{"markups": [', "not valid JSON"),
        ("a.json", '{"format_version": 2}', "update meanshiftseg"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_the_cause(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / name, text)


def test_voxel_indices_follow_an_oblique_grid():
    volume = noise_volume("oblique")
    expected = volume.to_image().TransformIndexToPhysicalPoint((10, 5, 3))
    assert Position("ijk", (10, 5, 3)).lps(volume.grid) == pytest.approx(expected)
