import csv
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meanshiftseg import InputError
from meanshiftseg.files.tables import TableRow, read_table, write_table


def read(folder, text):
    (folder / "t.csv").write_bytes(text.encode())
    return read_table(folder / "t.csv", {"case", "l", "p"}, "name the columns")


@pytest.mark.parametrize(
    "text",
    [
        "case,l,p\n#1 é,-1.5,1234.25\n",
        "\ufeffcase,l,p\r\n#1 é,-1.5,1234.25",
        "case,l,p\r,(mm),mm\r#1 é,-1.5,1234.25\r",
        "Case;L (mm);P [mm]\n#1 é;-1,5;1.234,25\n;;\n",
        "sep=;\ncase;l;p\n#1 é;−1,5;1\u00a0234,25\n",
        "p\tcase\tl_mm\tnotes\n1234.25\t#1 é\t-15e-1\n",
        'My study, 2024\n\n# a comment\n"case", "l", "p",,\n "#1 é" , "-1.5" ,"1,234.25",,\n# another, longer\n',
        'case,l,p,notes\n\ncase,l,p,notes\n#1 é,-1.5,+1234.25,"two\nlines, quoted"\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert [(row.text("case"), row.number("l"), row.number("p")) for row in read(tmp_path, text)] == [
        ("#1 é", -1.5, 1234.25)
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "no header row"),
        ("", "no header row"),
        ("case,l,L\na,1,2\n", "two columns named l"),
        ("case,l,p\na,1,5,2,5\n", "line 2: there are more cells"),
        ('case,l,p\n"a,1,2\nb,3,4\n', "not valid CSV"),
        ('case,l,p\na,"1,234",2.5\n', "thousands or decimals"),
        ("case;l;p\na;1.234;2,5\n", "thousands or decimals"),
        ("case,l,p\n\na,1_0,2\n", "line 3: l is '1_0'"),
        ("case,l,p\na,1e999,2\n", "give a number"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        [row.number("l") for row in read(tmp_path, text)]


def test_three_decimals_follow_the_rest_of_the_table(tmp_path):
    for text in ("case;l;p\na;1,234;2,5\n", "case;l;p\na;1,234;2\n", "case;l;p\na;1.234;2\n", "case,l,p\na,1.234,2\n"):
        assert read(tmp_path, text)[0].number("l") == 1.234


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_named_as_the_cause(tmp_path, encoding):
    (tmp_path / "t.csv").write_text("case,l\né,1\n", encoding)
    with pytest.raises(InputError, match="CSV UTF-8"):
        read_table(tmp_path / "t.csv", {"case"}, "")


def test_only_unambiguous_dates_are_read(tmp_path):
    for text in (
        "2024-02-01",
        "2024/2/1",
        "20240201",
        "2024-02-01T00:00:00",
        "01.02.2024",
        "1-Feb-2024",
        "February 1, 2024",
    ):
        assert TableRow(tmp_path, 2, {"date": text}).day("date") == date(2024, 2, 1)
    for text in ("01/02/2024", "45323", "2024-13-01"):
        with pytest.raises(InputError, match="year first"):
            TableRow(tmp_path, 2, {"date": text}).day("date")


@given(st.text(st.characters(categories=("L", "N", "P", "S", "Zs"))) | st.sampled_from(["=1+1", "-2", "@a", "+b"]))
def test_written_text_stays_text_and_numbers_stay_numbers(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_table(path, ["a", "b", "c"], [{"a": text, "b": -1.5, "c": float("nan")}])
    with path.open(encoding="utf-8", newline="") as file:
        (row,) = csv.DictReader(file)
    assert not row["a"].startswith(tuple("=+-@\t\r"))
    assert row["a"] in (text, f"'{text}")
    assert (row["b"], row["c"]) == ("-1.5", "")
