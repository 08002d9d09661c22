from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meanshiftseg import InputError
from meanshiftseg.cohort.case import FollowUp
from meanshiftseg.cohort.manifest import read_cases
from meanshiftseg.files.recipe import Recipe
from meanshiftseg.files.seeds import Position, Seed


def read(folder, text, method="nodule", **values):
    (folder / "study.csv").write_text(text, encoding="utf-8")
    return read_cases(folder / "study.csv", Recipe.for_method(method).updated(values))


def test_rows_gather_into_cases(tmp_path):
    first, second = read(
        tmp_path,
        "Case,Image,R,A,S,Seeds,Follow-up image,Date,Follow-up date,Days,Age\n"
        "007,scans\\a b.nrrd,1,2,3,,later.nrrd,2023-02-01,2024-02-01,,61\n"
        "NA,肺,,,,points.mrk.json,NA,,,,70\n"
        "007,,4,5,6\n",
    )
    assert (first.name, first.image) == ("007", tmp_path / "scans" / "a b.nrrd")
    assert first.seeds == [Seed(Position("ras", [1, 2, 3])), Seed(Position("ras", [4, 5, 6]))]
    assert first.follow_up == FollowUp(tmp_path / "later.nrrd", days=365)
    assert (second.name, second.seeds, second.follow_up) == ("NA", [tmp_path / "points.mrk.json"], None)


def test_luna16_annotations_find_their_images(tmp_path):
    (tmp_path / "subset3").mkdir()
    (tmp_path / "subset3" / "1.3.6.1.mhd").touch()
    (case,) = read(tmp_path, "seriesuid,coordX,coordY,coordZ,diameter_mm\n1.3.6.1,-128.7,-175.3,-298.4,5.6")
    assert (case.name, case.image) == ("1.3.6.1", tmp_path / "subset3" / "1.3.6.1.mhd")
    assert case.seeds == [Seed(Position("lps", [-128.7, -175.3, -298.4]))]


def test_cells_win_over_the_commands_settings(tmp_path):
    text = "case,image,radius,channel,unit,i,j,k\na,a.tif,2.5,2,µm\nb,b.tif,7,,,1,2,3\nb,b.tif,,,,4,5,6"
    first, second = read(tmp_path, text, "surface", radius=4, channel=1)
    assert (first.recipe.parameters.radius, first.recipe.parameters.unit, first.recipe.reading) == (
        2.5,
        "um",
        {"channel": 2},
    )
    assert (second.recipe.parameters.radius, [seed.radius for seed in second.seeds]) == (4, [7, None])


def test_a_folder_of_stacks(tmp_path):
    for name in ("b.ome.tif", "a.tif", "a.nrrd", "c.nd2", "._b.tif", "notes.txt"):
        (tmp_path / name).touch()
    assert [case.name for case in read_cases(tmp_path, Recipe.for_method("surface"))] == ["a.nrrd", "a.tif", "b", "c"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("case,image,x,y,z\na,a.nrrd,1,2,3", "line 2: x,y,z could be"),
        ("case,image\na,a.nrrd", "has no seeds"),
        ("case,file,l,p,s\na,a.nrrd,1,2,3", "no column named image"),
        ("image,l,p,s\nSmith/ct.nrrd,1,2,3", "no column named case"),
        ("case,image,l,p,s\n", "no cases"),
        ("case,image,l,p,s\na,a.nrrd,1,2,3\na,b.nrrd,1,2,3", "line 3: image differs"),
        ("case,image,l,p,s\na,a.nrrd,1,2,3\n,a.nrrd,1,2,3", "line 3: the case has no name"),
        ("case,image,l,p,s,channel\na,a.nrrd,1,2,3,0", "line 2: channel is 0"),
        ("case,image,l,p,s,follow_up_image,days\na,a.nrrd,1,2,3,b.nrrd,-5", "earlier scan"),
        ("case,image,l,p,s,folow_up_image\na,a.nrrd,1,2,3,b.nrrd", "follow_up_image"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@settings(max_examples=300)
@given(
    st.permutations(
        ["case", "image", *"lps", "seeds", "radius", "channel", "unit", "days", "follow_up_image", "seriesuid"]
    ),
    st.lists(
        st.sampled_from([*',,,,,,\n";\0#', "1", "-2.5", "a.tif", "1e999", "2024-01-01"]) | st.text(max_size=2),
        max_size=60,
    ),
    st.sampled_from(["nodule", "surface"]),
)
def test_any_text_gives_cases_or_an_input_error(tmp_path_factory, columns, pieces, method):
    with suppress(InputError):
        cases = read(tmp_path_factory.getbasetemp(), ",".join(columns[:9]) + "\n" + "".join(pieces), method)
        assert all(case.name and case.image.is_absolute() for case in cases)
