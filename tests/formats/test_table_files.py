"""Workbooks, Parquet, and tables with a sample in each column."""

import datetime
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from eigenframe.client import FileError, TooLarge
from eigenframe.formats.tables import read_table

NAMES = ["a b", "NA", "c", "007"]
VALUES = [[1.5, 20, 1200.25], [2.25, 31, 0.1 + 0.7], [-3.5, 47, 1e-20], [4.125, 52, 99.5]]
ROWS = [["name", "mass", "length", "price"], *([n, *v] for n, v in zip(NAMES, VALUES, strict=True))]
FRAME = pd.DataFrame(ROWS[1:], columns=ROWS[0])


def assert_is_the_table(table):
    assert table.values.tolist() == VALUES
    assert table.columns == ("mass", "length", "price")
    assert list(next(iter(table.labels.values()))) == NAMES


@pytest.fixture
def workbook(tmp_path):
    pytest.importorskip("python_calamine")

    def workbook(change=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        if change:
            change(book)
        book.save(tmp_path / "t.XLSX")
        return tmp_path / "t.XLSX"

    return workbook


def replaced(old, new):
    return [[new if cell == old else cell for cell in row] for row in ROWS]


SHEETS = {
    "clean": ROWS,
    "a title": [["Harvest, 2024"], [], *ROWS],
    "away from the corner": [[], [], *([None, None, *row] for row in ROWS)],
    "units": [ROWS[0], [None, "kg", "cm", "EUR"], *ROWS[1:]],
    "totals": [*ROWS, [], ["Total", *np.sum(VALUES, axis=0)], ["Source: the orchard"]],
    "a number as text": replaced(2.25, " 2.25"),
    "a decimal comma as text": replaced(2.25, "2,25"),
    "a name over two lines": replaced("a b", "a\nb"),
}


@pytest.mark.parametrize("form", SHEETS)
def test_a_sheet_as_people_lay_it_out(workbook, form):
    assert_is_the_table(read_table(workbook(data=SHEETS[form])))


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("#DIV/0!", "line 6, column 'length': '#DIV/0!'"),
        (None, "line 6 has no finite value in column 'length'"),
        ("1,234", "--decimal"),
        (datetime.date(2024, 3, 1), "line 6, column 'length': '2024-03-01'"),
    ],
)
def test_a_wrong_cell_is_named_by_its_row(workbook, cell, cause):
    with pytest.raises(FileError, match=cause):
        read_table(workbook(data=[[], [], *replaced(47, cell)])).require_complete("")


def test_dates_and_merged_groups_are_labels(workbook):
    days = ["day", *(datetime.datetime(2024, 1, day, 9, 30) for day in range(1, 5))]
    groups = ["farm", "north", None, "south", None]
    rows = [[*row, day, group] for row, day, group in zip(ROWS, days, groups, strict=True)]
    path = workbook(lambda book: [book["a"].merge_cells(at) for at in ("F2:F3", "F4:F5")], a=rows)
    assert_is_the_table(table := read_table(path))
    assert table.labels["day"][0] == "2024-01-01 09:30:00"
    assert list(table.labels["farm"]) == ["north", "north", "south", "south"]


def test_the_sheet_is_found_or_asked_for(workbook):
    assert_is_the_table(read_table(workbook(about=[["Read me"]], blank=[], data=ROWS)))
    path = workbook(old=replaced(47, 0), New=ROWS)
    with pytest.raises(FileError, match=r"'old', 'New' hold numbers; .* --sheet"):
        read_table(path)
    for sheet in ("new", "2"):
        assert_is_the_table(read_table(path, sheet=sheet))
    with pytest.raises(FileError, match="no sheet 'x'"):
        read_table(path, sheet="x")
    hidden = workbook(lambda book: setattr(book["b"], "sheet_state", "hidden"), a=ROWS, b=[[1, 2]])
    assert_is_the_table(read_table(hidden))


def test_a_small_workbook_cannot_fill_the_memory(workbook):
    with pytest.raises((FileError, TooLarge), match="limit"):
        read_table(workbook(lambda book: book["a"].cell(1_000_000, 16_000, 1), a=ROWS))
    with zipfile.ZipFile(path := workbook(a=ROWS), "a", zipfile.ZIP_DEFLATED, compresslevel=1) as z:
        z.writestr("xl/more.xml", bytes(65 << 20))
    with pytest.raises(TooLarge):
        read_table(path)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.set_index("name"),
        FRAME.astype({"length": "Int16", "name": "category"}),
        FRAME.astype({"mass": str}),
        FRAME.set_axis([7, 3, 9, 4]).set_index("name", append=True).swaplevel(),
    ],
)
def test_parquet_as_pandas_writes_it(tmp_path, frame):
    frame.to_parquet(tmp_path / "t.parquet")
    assert_is_the_table(read_table(tmp_path / "t.parquet"))


def test_what_parquet_states_is_used(tmp_path, rng):
    vectors = rng.normal(size=(6, 2)).astype("f4")
    frame = pd.DataFrame({"year": [3, 9, 4, 1, 7, 2], "v": list(vectors), "ok": True})
    frame.assign(id=2**60 + np.arange(6)).set_index("year").to_parquet(tmp_path / "t.pq")
    table = read_table(tmp_path / "t.pq")
    assert table.columns == ("v[0]", "v[1]")
    assert_array_equal(table.values, vectors, strict=True)
    assert {name: texts[1] for name, texts in table.labels.items()} == {
        "year": "9",
        "ok": "true",
        "id": str(2**60 + 1),
    }


def test_property_a_damaged_file_is_read_or_refused(workbook, tmp_path, rng):
    FRAME.to_parquet(tmp_path / "t.parquet")
    for path in (workbook(a=ROWS), tmp_path / "t.parquet"):
        whole, refused = path.read_bytes(), 0
        for at in rng.integers(len(whole), size=100):
            path.write_bytes(whole[:at] + rng.bytes(2) + whole[at + 2 :])
            try:
                read_table(path)
            except (FileError, TooLarge):
                refused += 1
        assert refused > 10


TURNED = "".join(",".join(map(str, row)) + "\n" for row in zip(*ROWS, strict=True))


@pytest.fixture
def turned(tmp_path):
    def turned(text, **options):
        (tmp_path / "t.csv").write_text(text)
        return read_table(tmp_path / "t.csv", samples="columns", **options)

    return turned


@pytest.mark.parametrize(
    "text",
    [
        TURNED,
        TURNED.removeprefix("name"),
        TURNED.removeprefix("name,"),
        TURNED.replace(",", ";").replace(".", ","),
        TURNED.replace("\n", ",\r\n,,,,,\r\n"),
        "Harvest, 2024\n\n" + TURNED + "Source: the orchard\n",
        TURNED + "farm,north,north,south,south\n",
        TURNED.replace("mass", "farm,north,north,south,south\nmass"),
    ],
)
def test_samples_as_columns(turned, text):
    assert_is_the_table(turned(text))


def test_samples_as_columns_in_every_kind_of_file(workbook, tmp_path):
    assert_is_the_table(read_table(workbook(a=zip(*ROWS, strict=True)), samples="columns"))
    FRAME.set_index("name").T.to_parquet(tmp_path / "t.parquet")
    assert_is_the_table(read_table(tmp_path / "t.parquet", samples="columns"))
    np.save(tmp_path / "t.npy", np.transpose(VALUES))
    assert read_table(tmp_path / "t.npy", samples="columns").values.tolist() == VALUES


@pytest.mark.parametrize(
    "names", ["nm,A,B,C,D,E", "nm,1,2,3,4,5", ",2001,2002,2003,2004,2005", ",0,1,2,3,4"]
)
def test_neither_wavelengths_nor_numbered_samples_are_data(turned, rng, names):
    spectra = rng.random((5, 30))
    rows = [f"{400 + 2 * i}," + ",".join(map(str, row)) for i, row in enumerate(spectra.T)]
    table = turned("\n".join([names, *rows]))
    assert_array_equal(table.values, spectra)
    assert (table.columns[1], list(table.labels["sample"])) == ("402", names.split(",")[1:])


def test_a_row_of_totals_below_the_variables_asks(turned):
    text = TURNED + "Total,1221.75,34.05,43.5,155.625\n"
    with pytest.raises(FileError, match="--label 'Total' or --label none"):
        turned(text)
    assert_is_the_table(turned(text, labels=["Total"]))
    with pytest.raises(FileError, match="--label 'Total'"):
        turned(text, labels=["length"])


def test_years_that_name_the_samples_never_become_a_variable(turned):
    table = turned(",2001,2002,2003\na,1.5,2.5,4\nb,3,1.5,2\nMean,7,1.5,3\n", labels=[])
    assert table.columns == ("a", "b", "Mean")


def test_a_fault_in_a_turned_table_is_named(turned):
    with pytest.raises(FileError, match="column 4 has no finite value in row 'length'"):
        turned(TURNED.replace("47", "")).require_complete("")
    with pytest.raises(FileError, match=r"each column is a line: line 4, column 'length': '4x7'"):
        turned(TURNED.replace("47", "4x7"))
    with pytest.raises(FileError, match="line 3 has 6 cells"):
        turned(TURNED.replace("47", "4,7"))
