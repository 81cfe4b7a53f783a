"""Standardise a table, project it on two components, and plot a marker for each class."""

from pathlib import Path

import numpy as np

from eigenframe.client import Client, Model
from eigenframe.contract import needs_extra
from eigenframe.formats.tables import Table
from eigenframe.viz import plots


def fishers_iris() -> Table:
    with needs_extra("samples", "Fisher's iris data"):
        from sklearn.datasets import load_iris
    iris = load_iris()
    species = {"species": iris.target_names[iris.target].astype(object)}
    return Table(iris.data, tuple(iris.feature_names), species, None, np.arange(150) + 1, [])


def plot_classes(ef: Client, table: Table, output: Path) -> Model:
    model = ef.fit(table.values, standardize=True)
    scores = ef.project(model, table.values).scores
    plots.scatter(output, model, scores, plots.Marking(colours=table.classes()))
    return model
