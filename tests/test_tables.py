import csv
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import oracle
from eigenframe.client import FileError
from eigenframe.formats import load_model, save_model
from eigenframe.formats.tables import read_table

FIXTURES = Path(__file__).parent / "fixtures"
CLEAN = """name,mass,length,price
a b,1.5,20,1200.25
NA,2.25,31,800.5
c,-3.5,47,15000.75
007,4.125,52,99.5
"""
VALUES = [[1.5, 20, 1200.25], [2.25, 31, 800.5], [-3.5, 47, 15000.75], [4.125, 52, 99.5]]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / "t.csv", **options)

    return read


def quoted(text):
    return "".join(
        ",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in text.splitlines()
    )


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": quoted(CLEAN).replace(".", ","),
    "aligned": CLEAN.replace("a b", '"a b"').replace(",", "   "),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Harvest, 2024\n\n" + CLEAN,
    "padded title": "Harvest,,,\n2024,,,\n" + CLEAN,
    "units": CLEAN.replace("price\n", "price\n,kg,kg,EUR\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "thousands": CLEAN.replace("1200.25", '"$1,200.25"').replace("15000.75", '"15,000.75"'),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "trailing minus": CLEAN.replace("-3.5", "3.5-"),
    "totals": CLEAN + "Total,4.375,150,17101\nSource: the orchard\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it(read, form):
    table = read(SAVED[form])
    assert table.values.tolist() == VALUES
    assert table.columns == ("mass", "length", "price")
    assert {name: list(texts) for name, texts in table.labels.items()} == {
        "name": ["a b", "NA", "c", "007"]
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("47", "4x7"), "line 4, column 'length': '4x7'"),
        (CLEAN.replace("20,", "2o,"), "line 2, column 'length': '2o'"),
        (CLEAN.replace("47", "4,7"), "line 4 has 5 cells"),
        (CLEAN.replace("20,", "2,0,"), "line 2 has 5 cells"),
        (CLEAN.replace("47,", ""), "line 4 has no finite value in column 'price'"),
        (CLEAN.replace("47", "n/a"), "line 4 has no finite value in column 'length'"),
        (CLEAN.replace("1.5,20,1200.25", "NA,NA,"), "line 2 has no finite value"),
        ("a;b\n1,234;7\n2,500;9\n", "'1,234' could have .* --decimal"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        ("a,b\nc,d\n", "no column holds numbers"),
        ("\n", "empty"),
    ],
)
def test_a_doubtful_table_is_refused_by_its_cause(read, text, cause):
    with pytest.raises(FileError, match=cause):
        read(text).require_complete("")


def test_decimal_settles_a_doubt(read):
    assert read("a;b\n1,234;7\n2,500;9\n", decimal=",").values[:, 0].tolist() == [1.234, 2.5]
    assert read("a;b\n1,234;7\n2,500;9\n", decimal=".").values[:, 0].tolist() == [1234, 2500]


def test_headers_of_years_and_of_r(read):
    rows = "x,5,3,8\ny,1,9,4\nz,7,7,2\n"
    assert read("land,2019,2020,2021\n" + rows).columns == ("2019", "2020", "2021")
    assert len(read("land,2019,2020,2021\n" + rows, header=False).values) == 4
    assert read("land,9,4,6\n" + rows, header=True).columns == ("9", "4", "6")
    assert read("a,b,c\n" + rows).columns == ("a", "b", "c")


@pytest.mark.parametrize(
    "scale", [[450, 500, 550, 570, 600, 650], np.round(400 + 2.137 * np.arange(50), 1)]
)
def test_a_header_of_wavelengths(read, rng, scale):
    rows = [scale, *rng.random((30, len(scale)))]
    assert len(read("".join(",".join(map(str, row)) + "\n" for row in rows)).values) == 30


def test_which_columns_are_labels(read, rng):
    def variables(header, *columns, **options):
        rows = "".join(",".join(f"{x:g}" for x in row) + "\n" for row in np.transpose(columns))
        return "".join(read(f"{header}\n{rows}", **options).columns)

    kinds, (a, b) = rng.integers(3, size=(4, 30)), rng.normal(size=(2, 30))
    assert variables("k,a,b", kinds[0], a, b) == variables("a,b,k", a, b, kinds[0]) == "ab"
    assert variables("a,k,b", a, kinds[0], b) == "akb"
    assert variables("a,Date,b", a, np.arange(30) + 45000, b) == "ab"
    assert variables("4,150,x,y", a, b, a, kinds[0]) == "column 1column 2column 3"
    assert variables("p,q,r,s", *kinds) == "pqrs"
    assert variables(",a,b", range(30), a, b) == variables("Id,a,b", range(30), a, b) == "ab"
    assert variables("k,a,b", kinds[0], a, b, labels=[]) == "kab"
    assert variables("k,a,b", kinds[0], a, b, labels=["B"]) == "ka"
    assert variables("k,a,b", kinds[0], a, b, columns=["b", "1-2"]) == "bka"


def test_property_a_damaged_table_is_read_or_refused(read, rng):
    whole, refused = np.frombuffer(CLEAN.encode(), np.uint8), 0
    for _ in range(300):
        damaged = whole[: rng.integers(1, 200)].copy()
        damaged[rng.integers(len(damaged), size=4)] = rng.choice([*b'0,;."\n\t -e\xff'], 4)
        try:
            read(damaged.tobytes())
        except FileError:
            refused += 1
    assert 30 < refused < 290


def test_fit_writes_scores_plots_and_a_model_that_applies_by_name(cli, tmp_path, address):
    (tmp_path / "t.csv").write_text(CLEAN.replace("a b", "=1+1").replace("mass", "$\\oops$"))
    outputs = ["-o", "s.csv", "--save-model", "m.npz", "--scree", "a.png", "--biplot", "b.png"]
    done = cli("fit", "t.csv", "-k", 2, *outputs, "--server", address)
    assert "Labels     name" in done.stdout
    header, *rows = csv.reader((tmp_path / "s.csv").open())
    assert (header, rows[0][0]) == (["name", "PC1", "PC2", "t_squared", "residual"], "'=1+1")
    scores = np.array([row[1:3] for row in rows], float)
    assert_allclose(scores.var(axis=0, ddof=1), oracle.pca(VALUES)[0][:2])
    assert all(np.asarray(Image.open(tmp_path / name)).std() > 10 for name in ("a.png", "b.png"))

    (tmp_path / "u.csv").write_text("price;extra;length;$\\oops$\n800,5;0;31;2,25\n")
    applied = cli("fit", "u.csv", "--model", "m.npz").stdout.splitlines()[1]
    assert_allclose(np.array(applied.split(",")[:2], float), scores[1])
    np.save(tmp_path / "v.npy", np.ones((2, 4)))
    assert "v.npy: X has 4 values" in cli("fit", "v.npy", "--model", "m.npz", status=1).stderr
    assert "is an input" in cli("fit", "t.csv", "--scores", "t.csv", status=1).stderr


def test_fit_of_an_array_as_json(cli, tmp_path, rng):
    X = rng.normal(size=(40, 4))
    np.save(tmp_path / "x.npy", np.vstack([X, [1, np.nan, 1, 1]]))
    assert "line 41" in cli("fit", "x.npy", status=1).stderr
    record = json.loads(cli("fit", "x.npy", "--json", "--drop-missing").stdout)
    assert_allclose(record["explained_variance"], oracle.pca(X)[0])
    assert (record["rank"], record["dropped"]) == (4, 1)


def test_the_class_column_of_a_real_table_is_a_label(cli, data, address):
    path = data / "tables/iris_label_first.tsv"
    record = json.loads(cli("fit", path, "--standardize", "--json", "--server", address).stdout)
    assert_allclose(record["explained_variance"], [2.220031, 0.738832, 0.041137], atol=1e-6)
    assert record["labels"] == ["column 1"]


def test_a_model_survives_its_file(embedded, tmp_path, rng):
    X = np.c_[rng.normal(size=(9, 3)), np.ones(9)].T
    model = embedded.fit(X, 2, standardize=True, whiten=True, samples="columns")
    save_model(tmp_path / "model", model)
    for name, value in vars(load_model(tmp_path / "model")).items():
        assert_array_equal(value, getattr(model, name), strict=True)


def test_a_version_1_model_opens(embedded):
    model = load_model(FIXTURES / "model-v1.npz")
    assert model.columns == ("mass", "length", "price")
    assert_allclose(
        model.explained_variance, np.linalg.eigvalsh(np.corrcoef(np.transpose(VALUES)))[:0:-1]
    )
    assert_allclose(embedded.project(model, VALUES).scores.var(axis=0, ddof=1), 1)


def test_a_damaged_model_never_gives_other_numbers(tmp_path, rng):
    whole, path = (FIXTURES / "model-v1.npz").read_bytes(), tmp_path / "m.npz"
    good = vars(load_model(FIXTURES / "model-v1.npz"))
    for position in rng.integers(len(whole), size=400):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 0x5A]) + whole[position + 1 :])
        try:
            loaded = load_model(path)
        except FileError:
            continue
        assert all(np.array_equal(value, good[name]) for name, value in vars(loaded).items())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "upgrade"),
        ({"mean": [{}]}, "damaged"),
        ({"scale": [1]}, "shape"),
        ({"format": "x"}, "not an"),
    ],
)
def test_a_wrong_model_file_is_named(tmp_path, change, cause):
    np.savez(tmp_path / "m.npz", **{**np.load(FIXTURES / "model-v1.npz"), **change})
    with pytest.raises(FileError, match=rf"m\.npz: .*{cause}"):
        load_model(tmp_path / "m.npz")


def test_a_row_of_nan_is_a_gap_and_not_an_empty_row(cli, tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,2\nnan,nan\n3,5\n4,4\n")
    assert "line 3" in cli("fit", "a.csv", status=1).stderr
