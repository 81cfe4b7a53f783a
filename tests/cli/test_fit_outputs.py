"""What `eigenframe fit` writes and draws."""

import json
import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.decomposition import PCA

from eigenframe.viz.plots import samples, variables
from support import FIXTURES


@pytest.fixture
def frame(tmp_path, rng):
    values = rng.normal(size=(80, 2)) @ rng.normal(size=(2, 6)) + rng.normal(9, 0.1, (80, 6))
    values[7, 4] += 3
    frame = pd.DataFrame(values, pd.Index([f"s{i}" for i in range(80)], name="name"), [*"abcdef"])
    frame.assign(kind=["x", "y"] * 40).to_csv(tmp_path / "t.csv")
    return frame


@pytest.fixture
def figures(monkeypatch):
    """Every figure of samples or loadings that is saved."""
    saved = []
    for module in (samples, variables):
        monkeypatch.setattr(module, "save", lambda figure, _: saved.append(figure))
    return saved


def test_tables(run, frame, address):
    outputs = ["--loadings", "l.csv", "--reconstruct", "r.csv", "--contributions", "c.csv"]
    run("fit", "t.csv", "-k", 2, "-o", "s.csv", *outputs, "--confidence", 0.99, "--server", address)
    oracle = PCA(2).fit(frame.to_numpy())
    loadings, rebuilt, parts, scores = (pd.read_csv(f"{n}.csv", index_col=0) for n in "lrcs")
    assert_allclose(loadings.loc[frame.columns], oracle.components_.T)
    assert_allclose(
        rebuilt[frame.columns], oracle.inverse_transform(oracle.transform(frame.values))
    )
    assert parts.filter(like="residual").loc["s7"].idxmax() == "residual: e"
    assert_allclose(parts.filter(like="t_squared").sum(axis=1), scores.t_squared)
    assert list(scores.index[scores.residual_outlier == 1]) == ["s7"]
    assert scores.t_squared_outlier.sum() <= 3


def test_a_dropped_row_has_no_flag_and_no_reconstruction(run, frame):
    frame.iloc[3, 1] = np.nan
    frame.to_csv("t.csv")
    run("fit", "t.csv", "-k", 2, "--drop-missing", "-o", "s.csv", "--reconstruct", "r.csv")
    for name in ("s.csv", "r.csv"):
        assert list(np.unique(pd.read_csv(name, index_col=0).isna().to_numpy().nonzero()[0])) == [3]
        assert pd.read_csv(name, index_col=0).loc["s3"].isna().all()


def test_samples_as_columns_come_back_as_columns(run, frame):
    frame.T.to_csv("u.csv")
    run("fit", "u.csv", "--samples", "columns", "--reconstruct", "r.csv")
    pd.testing.assert_frame_equal(pd.read_csv("r.csv", index_col=0), frame.T, check_names=False)


def test_the_covariance_is_whole_whatever_is_kept(run, frame):
    frame *= [1e9, 1, 1, 1e-9, 1, 1]
    frame.to_csv("t.csv")
    for options, expected in (([], frame.cov()), (["--standardize"], frame.corr())):
        printed = run("fit", "t.csv", "-k", 1, "--covariance", "--json", *options).out
        assert_allclose(json.loads(printed)["covariance"], expected)
    last = run("fit", "t.csv", "--covariance").out.splitlines()[-1].split()
    assert_allclose(np.array(last[1:], float), frame.cov()["f"], rtol=1e-5)


def test_a_version_1_model_gives_scores_and_says_what_it_lacks(run, tmp_path):
    (tmp_path / "u.csv").write_text("mass,length,price\n1,20,300\n")
    apply = ["fit", "u.csv", "--model", FIXTURES / "model-v1.npz"]
    printed = run(*apply)
    assert printed.out.startswith("PC1,PC2,t_squared,residual\n")
    assert re.search("no outlier flags, .* version 1", printed.err)
    assert "version 1" in run(*apply, "--outlier-plot", "a.png", "-o", "s.csv", status=1).err
    assert [path.name for path in tmp_path.iterdir()] == ["u.csv"]


def test_plots_show_the_chosen_components_names_and_colours(run, frame, figures):
    run("fit", "t.csv", "--score-plot", "a.png", "--pcs", "3,1", "--names", "name", "--color", "e")
    axes, bar = figures.pop().axes
    markers = axes.collections[-1]
    assert_allclose(markers.get_offsets(), PCA().fit_transform(frame)[:, [2, 0]], atol=1e-9)
    assert_allclose(markers.get_array(), frame.e)
    assert (axes.get_xlabel()[:3], bar.get_ylabel()) == ("PC3", "e")
    assert_array_equal(*(markers.get_offsets()[7], axes.texts[0].xy))
    assert axes.texts[0].get_text() == "s7"

    run("fit", "t.csv", "-k", 2, "--outlier-plot", "a.png", "--confidence", 0.999)
    assert [text.get_text() for text in figures.pop().axes[0].texts] == ["s7"]
    assert (
        "the model has 6" in run("fit", "t.csv", "--biplot", "a.png", "--pcs", "1,7", status=1).err
    )


def test_200_variables_stay_legible(run, rng, figures):
    spectra = rng.normal(size=(60, 200)).cumsum(axis=1)
    for names in (
        [f"{900 + 2 * i} nm" for i in range(200)],
        [f"gene {i**3 % 997}" for i in range(200)],
    ):
        pd.DataFrame(spectra, columns=names).to_csv("u.csv")
        run("fit", "u.csv", "--biplot", "a.png", "--loadings-plot", "b.png", "--names", 1)
    assert_array_equal(figures[1].axes[0].lines[-1].get_xdata(), 900 + 2 * np.arange(200))
    for figure in (figures[0], *figures[2:]):
        names = [text for text in figure.axes[0].texts if text.get_text()]
        boxes = [matplotlib.text.Text.get_window_extent(text) for text in names]
        assert len(boxes) > 1
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_a_plot_is_written_in_the_format_of_its_name(run, frame, tmp_path):
    run("fit", "t.csv", "-k", 2, "--outlier-plot", "a.jpg", "--loadings-plot", "b.svg")
    with Image.open("a.jpg") as image:
        assert image.format == "JPEG"
    assert b"<svg" in (tmp_path / "b.svg").read_bytes()


def test_a_plots_option_with_no_such_plot_is_refused(run, frame):
    assert "--score-plot" in run("fit", "t.csv", "--names", "name", status=1).err


def test_a_gross_outlier_leaves_the_ticks_legible(run, frame, figures):
    frame.iloc[0] *= 1000
    run("fit", "t.csv", "-k", 2, "--save-model", "m.npz")
    frame.to_csv("u.csv")
    run("fit", "u.csv", "--model", "m.npz", "--outlier-plot", "a.png")
    axes = figures.pop().axes[0]
    assert axes.get_xscale() == "symlog"
    assert not any("$" in label.get_text() for label in axes.get_xticklabels())
