import csv
import json
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from eigenframe.client import FileError
from eigenframe.formats import load_model, save_model
from eigenframe.formats.tables import read_table
from support import FIXTURES, oracle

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
    "distinct units": CLEAN.replace("price\n", "price\n,kg,cm,EUR/kg\n"),
    "labelled units": CLEAN.replace("price\n", "price\nUnit,stone,hands,guineas\n"),
    "unknown units": CLEAN.replace("price\n", "price\ntext,stone,hands,guineas\n"),
    "UTF-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "Excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "totals first": CLEAN.replace("price\n", "price\n合计,4.375,150,17101\n"),
    "rounded totals with a gap": CLEAN + "Summe,4.4,,17101\n",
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
        (b"PK\3\4\xff", "workbook"),
        ("n\ta\tb\nA\t1.234\t5\nB\t987\t7\n", "'1.234' could have .* --decimal"),
        ("a|b\n" + "7|1\n8|3\n" * 200 + "1.234|5\n", "'1.234' could have"),
        ("n,a,b\nA,<0.5,1\nB,<0.5,3\nC,7.7,2\nD,<0.5,9\n", "line 2, column 'a': '<0.5'"),
        ("n,a,b\nA,ND,1\nB,2.5,3\nC,7.7,2\nD,ND,9\nE,ND,4\n", "line 2, column 'a': 'ND'"),
        ("n,a,b\nA,3 mm,1\nB,4 cm,3\nC,5 mm,7\n", "line 2, column 'a': '3 mm'"),
        ("n,a,b\nA,3.5 mm,1\nB,4.5 mm,3\nC,5 mm,7\n", "line 2, column 'a': '3.5 mm'"),
        ("n,a,b\nA,21°C,1\nB,19°C,3\nC,25°C,7\n", "line 2, column 'a': '21°C'"),
        ("n,a,b\nA,lost,3.1\nB,900,4.4\nC,12,5.5\nD,40,1\n", "line 2, column 'a': 'lost'"),
        ("n,a,b\nA,#DIV/0!,ND\nB,900,4.4\nC,12,5.5\nD,40,1\n", "line 2, column 'a': '#DIV"),
        ("g,a,b\nx,1,2\nx,2,7\nΣ,3,9\ny,3,1\ny,8,3\nΣ,11,4\nΣ,14,13\n", "totals of their groups"),
        ("n,a,b\nA,10mg,1\nB,20mg,3\nC,50mg,7\n", "line 2, column 'a': '10mg'"),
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


def as_csv(header, rows):
    lines = [",".join(x if isinstance(x, str) else f"{x:.10g}" for x in row) for row in rows]
    return "\n".join([header] * bool(header) + lines) + "\n"


@pytest.mark.parametrize(
    "name",
    ["ID", "patient_id", "PassengerId", "Sample No.", "index", "Unnamed: 0", "", "class", "Species",
     "target", "zip code", "Employee Number", "Probe Nr.", "CUSTID",
     "Date", "visit_date", "timestamp"],
)  # fmt: skip
def test_a_name_makes_a_column_of_numbers_a_label(read, rng, name):
    codes = [f"{code:06}" for code in rng.integers(10**6, size=30)]
    table = read(as_csv(f"{name},a,b", zip(codes, *rng.normal(size=(2, 30)), strict=True)))
    assert (table.columns, [list(texts) for texts in table.labels.values()]) == (
        ("a", "b"),
        [codes],
    )


@pytest.mark.parametrize(
    "name",
    [
        "carb",
        "lipid",
        "grid",
        "NO",
        "number of rooms",
        "UV index",
        "class size",
        "update",
        "Customers",
        "Number of species",
        "Sales target",
        "Sales to date",
        "Height above datum",
        "ID (mm)",
        "X",
    ],
)
def test_any_other_named_column_of_numbers_is_a_variable(read, rng, name):
    rows = np.c_[rng.normal(size=(30, 2)), rng.integers(3, size=30)]
    assert read(as_csv(f"a,b,{name}", rows)).columns == ("a", "b", name)


def test_options_choose_columns(read, rng):
    text = as_csv("id,k,a,b", np.c_[range(30), rng.integers(3, size=30), rng.normal(size=(30, 2))])
    assert read(text, labels=["K"]).columns == ("a", "b")
    assert read(text, labels=[]).columns == ("id", "k", "a", "b")
    assert read(text, columns=["b", "1-2"]).columns == ("b", "id", "k")


def test_unnamed_classes_and_row_numbers_ask(read, rng, tmp_path):
    kinds, values = rng.integers(3, size=(30, 4)), rng.normal(size=(30, 3))
    for rows, column in [
        (np.c_[kinds[:, 0], values], 1),
        (np.c_[values, kinds[:, 0]], 4),
        (np.c_[5:35, values], 1),
    ]:
        np.save(tmp_path / "t.npy", rows)
        for reader in (partial(read, as_csv("", rows)), partial(read_table, tmp_path / "t.npy")):
            with pytest.raises(FileError, match=f"--label {column} or --label none"):
                reader()
            assert_allclose(reader(labels=[str(column)]).values, values)
            assert_allclose(reader(labels=[]).values, rows)
    assert_array_equal(read(as_csv("", kinds)).values, kinds)


@pytest.mark.parametrize(
    ("header", "labelled"),
    [("Sample,0.063,0.125,0.25,0.5", True), (",9,4,6,1", True), ("850,852,854,fat", False),
     ("0,1,2,3", False), (",0,1,2,3", True)],
)  # fmt: skip
def test_a_header_of_numbers_that_the_file_shows(read, rng, header, labelled):
    values = rng.random((8, 4))
    rows = [[f"S{i}"] * labelled + list(row) for i, row in enumerate(values)]
    table = read(as_csv(header, rows))
    assert_allclose(table.values, values)
    assert "--no-header" in table.notes[0]


@pytest.mark.parametrize(
    "header", ["0.063,0.125,0.25,0.5,1,2,4", "10,20,30,40", "0,6,24", "900,500,700,800"]
)
def test_a_first_row_that_is_unlike_the_rest_asks(read, rng, header):
    text = as_csv(header, 30 * rng.random((8, header.count(",") + 1)))
    with pytest.raises(FileError, match=r"line 1 .* --header or --no-header"):
        read(text)
    assert [len(read(text, header=header).values) for header in (True, False)] == [8, 9]


def test_a_mean_at_either_end_asks(read, rng):
    values = np.round(rng.normal(50, 9, (12, 4)), 1)
    mean, spread = np.round([values.mean(axis=0), values.std(axis=0)], 2)
    design = [[-1, -1], [1, -1], [-1, 1], [1, 1]]
    for rows, samples in [
        ([*values, mean], values),
        ([mean, *values], values),
        ([*values, spread, mean, values.sum(axis=0)], values),
        ([*values, [*values.sum(axis=0)[:1], *mean[1:]]], values),
        ([*design, [0, 0]], design),
    ]:
        text = as_csv(",".join("abcd"[: len(rows[0])]), rows)
        with pytest.raises(FileError, match="--skip-summaries or --keep-summaries"):
            read(text)
        assert_allclose(read(text, keep_summaries=False).values, samples)
        assert_allclose(read(text, keep_summaries=True).values, rows)
    with pytest.raises(FileError, match="line 6 is like a summary"):
        read(CLEAN + "Total,9,9,9\n")


def test_a_row_of_ones_is_no_total(read):
    assert len(read("a,b,c\n1,0,0\n0,1,0\n0,0,1\n1,1,1\n").values) == 4


def test_property_an_ordinary_table_is_never_misread_and_seldom_asks(read, rng):
    asked = 0
    for _ in range(300):
        shape = rng.integers(6, 60), rng.integers(2, 12)
        scaled = rng.normal(size=shape) * 10 ** rng.uniform(0, 2, shape[1]) + 50 * rng.random(
            shape[1]
        )
        kinds = [scaled.round(rng.integers(1, 3)), rng.integers(1, 6, shape), rng.poisson(2, shape)]
        values = kinds[rng.integers(3)]
        header = ",".join(f"v{i}" for i in range(shape[1])) if rng.random() < 0.5 else ""
        try:
            assert_array_equal(read(as_csv(header, values)).values, values)
        except FileError:
            asked += 1
    assert asked < 15


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("cp1252", "Ort;Größe;Température °C"), ("cp1252", "n;T °C;p"), ("gbk", "地区;工业;农业"),
     ("cp932", "地域;人口;面積"), ("cp1251", "город;масса;длина"),
     ("cp949", "id;키;나이"), ("cp949", "id;온도;습도"), ("cp950", "id;身高;體重"),
     ("cp1252", "id;População;Produção"), ("utf-8", "Ort;Größe;µ")],
)  # fmt: skip
def test_names_in_a_spreadsheets_encoding(read, encoding, names):
    table = read(f"{names}\nA;1,5;7\nB;2,5;3\n".encode(encoding))
    assert list(table.columns) == names.split(";")[1:]


@pytest.mark.parametrize(("encoding", "name"), [("cp1250", "Ilość"), ("cp949", "인구")])
def test_a_reading_that_is_as_likely_is_shown_with_its_option(read, caplog, encoding, name):
    with caplog.at_level("INFO", "eigenframe"):
        read(f"{name};b\n1;2\n3;7\n".encode(encoding))
    assert f"--encoding {encoding} for '{name};b" in caplog.text


def test_a_few_names_are_judged_alike_above_many_rows(read):
    text = "키,나이\n" + "".join(f"{n % 7}.5,{n % 11}.25\n" for n in range(5000))
    assert read(text.encode("cp949")).columns == ("키", "나이")


def test_the_encoding_option_overrules(read):
    text = "výška;šířka\n1;2\n3;7\n".encode("cp1250")
    assert read(text, encoding="cp1250").columns == ("výška", "šířka")
    with pytest.raises(FileError, match="--encoding"):
        read(text, encoding="no such")


def test_a_label_over_several_lines(read):
    table = read('n,a,b\n"two\nlines, ""q""",1,2\nc,3,5\nd,NA,1\nSource: a book\n')
    assert list(table.labels["n"]) == ['two\nlines, "q"', "c", "d"]
    assert table.lines.tolist() == [2, 4, 5]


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
    assert "--label 1" in cli("fit", path, status=1).stderr
    options = ["--label", 1, "--standardize", "--json", "--server", address]
    record = json.loads(cli("fit", path, *options).stdout)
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
        ({"version": 3}, "upgrade"),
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
