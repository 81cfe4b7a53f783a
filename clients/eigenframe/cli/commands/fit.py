"""PCA of a table: print variances and loadings, and write scores, a model and plots."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eigenframe.cli import shared
from eigenframe.server.settings import flag_of

if TYPE_CHECKING:
    from eigenframe.client import Client, Model
    from eigenframe.contract import Array
    from eigenframe.formats.tables import Table

_FIT_OPTIONS = ("components", "variance", "standardize", "whiten", "ddof", "center")
_TABLES = {
    "scores": "each row's labels, scores, T-squared, residual and outlier flags",
    "loadings": "each variable's weight in each component",
    "reconstruct": "the table as the kept components give it back",
    "contributions": "each variable's part in each row's T-squared and squared residual",
}
_PLOT_OPTIONS = {
    "pcs": ("score_plot", "biplot", "loadings_plot"),
    "names": ("score_plot", "biplot", "outlier_plot"),
    "color": ("score_plot", "biplot", "outlier_plot"),
}
_PLOTS = {
    "scree": "the variances",
    "score_plot": "two scores",
    "biplot": "two scores, with the loadings as arrows",
    "loadings_plot": "the loadings, as curves for a spectrum",
    "outlier_plot": "T-squared against the residual, with their limits",
}
_OF_EACH_ROW = ("scores", "reconstruct", "contributions", "score_plot", "biplot", "outlier_plot")
_WIDEST_COVARIANCE = 5000


def add_arguments(parser: ArgumentParser) -> None:
    meaning = "CSV, TSV, Excel, Parquet or .npy; several with the same columns are merged"
    parser.add_argument("tables", nargs="+", type=Path, metavar="TABLE", help=meaning)
    parser.add_argument("--json", action="store_true", help="print the model as one JSON object")
    parser.add_argument("--model", type=Path, help="apply this saved model instead of fitting one")
    shared.add_server_argument(parser)
    shared.add_scheduler_argument(parser)
    shared.add_table_arguments(parser)

    fit = parser.add_argument_group("fitting")
    meaning = "keep K, or with auto those that stand out from the noise (default: all)"
    fit.add_argument("-k", "--components", type=_count, metavar="K", help=meaning)
    fit.add_argument(
        "--variance", type=float, metavar="SHARE", help="keep the fewest that reach it, as 0.95"
    )
    fit.add_argument(
        "--standardize",
        "--standardise",
        action="store_const",
        const=True,
        help="give each column unit variance",
    )
    fit.add_argument(
        "--whiten", action="store_const", const=True, help="give each score unit variance"
    )
    fit.add_argument(
        "--no-center", dest="center", action="store_const", const=False, help="keep the mean"
    )
    fit.add_argument("--ddof", type=int, help="divide variances by n - DDOF (default: 1)")
    fit.add_argument("--weights", metavar="COLUMN", help="how many times each row counts")
    add = fit.add_mutually_exclusive_group().add_argument
    add("--drop-missing", action="store_true", help="leave out rows with empty cells")
    add("--impute", action="store_true", help="fill empty cells from the components")

    add = parser.add_argument_group("outputs").add_argument
    for name, meaning in _TABLES.items():
        flags = ["-o", "--scores"] if name == "scores" else [flag_of(name)]
        add(*flags, type=Path, metavar="OUT.csv", help=f"write {meaning}")
    add("--save-model", type=Path, metavar="MODEL.npz", help="write the model")
    add("--covariance", action="store_true", help="print the covariance matrix")
    meaning = "of the outlier limits (default: 0.95)"
    add("--confidence", type=float, default=0.95, metavar="SHARE", help=meaning)

    add = parser.add_argument_group("plots, as PNG, SVG, PDF or another image").add_argument
    for name, meaning in _PLOTS.items():
        add(flag_of(name), type=Path, metavar="OUT.png", help=f"plot {meaning}")
    add("--pcs", type=_numbers, metavar="1,3", help="the components to show (default: the first)")
    add("--names", metavar="COLUMN", help="write this column beside each point")
    add("--color", "--colour", metavar="COLUMN", help="colour by it (default: the classes)")


def _count(text: str) -> int | str:
    try:
        return text if text == "auto" else int(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is neither a whole number nor auto") from None


def _numbers(text: str) -> list[int]:
    words = [word.strip().upper().removeprefix("PC") for word in text.split(",")]
    if not all(word.isdecimal() and int(word) > 0 for word in words):
        raise ArgumentTypeError(f"{text!r} is not a list of numbers from 1, such as 1,3")
    return list(map(int, words))


def run(arguments: Namespace) -> int:
    from eigenframe.cli.fit_outputs import Outputs
    from eigenframe.cli.summaries import describe_covariance, describe_model, model_as_json
    from eigenframe.contract import InvalidInput
    from eigenframe.contract.outliers import check_confidence
    from eigenframe.formats import load_model

    arguments.table = arguments.tables[0]
    _check_outputs(arguments)
    check_confidence(arguments.confidence)
    options = {n: value for n in _FIT_OPTIONS if (value := getattr(arguments, n)) is not None}
    if arguments.model and (options or arguments.weights or arguments.covariance):
        raise InvalidInput("--model applies a model as it was saved, so it takes no fitting option")
    if arguments.covariance and arguments.impute:
        raise InvalidInput("--covariance needs whole rows; give --drop-missing instead")
    if _merges(arguments):
        shared.refuse_with_merging(
            **shared.picked(arguments, "server", "model", "impute", *_OF_EACH_ROW)
        )
    model = replace(load_model(arguments.model), samples="rows") if arguments.model else None
    missing = "impute" if arguments.impute else "drop" if arguments.drop_missing else "error"
    table = _table(arguments, model)
    with shared.connect(arguments) as client:
        fit = partial(_fit, client, table, arguments, missing=missing)
        if model is None:
            model = fit(**options)
            shared.note(*model.notes)
        covariance = _covariance(fit, model, options) if arguments.covariance else None
        Outputs(client, model, table, missing, arguments).write()
    if arguments.json:
        print(model_as_json(model, list(table.labels), covariance))
    elif arguments.scores or not arguments.model:
        print(describe_model(model, table))
        if covariance is not None:
            print(describe_covariance(covariance, table.columns, bool(arguments.standardize)))
    return 0


def _merges(arguments: Namespace) -> bool:
    return len(arguments.tables) > 1 or arguments.scheduler is not None


def _table(arguments: Namespace, applied: Model | None) -> Table:
    from eigenframe.formats.files import blaming
    from eigenframe.formats.tables import DROP_ADVICE

    if applied and arguments.keep_summaries is None:
        arguments.keep_summaries = True  # No row's scores depend on another row.
    table = shared.load_table(
        arguments,
        weights=arguments.weights,
        like=applied.columns if applied else (),
        extra=[word for word in (arguments.names, arguments.color) if word],
    )
    if not (arguments.drop_missing or arguments.impute):
        with blaming(arguments.table):
            table.require_complete(f"{DROP_ADVICE}, or give --impute")
    return table


def _fit(client: Client, table: Table, arguments: Namespace, **options: Any) -> Model:
    from eigenframe.formats.files import blaming

    if _merges(arguments):
        return _merged(arguments, **options)
    with blaming(arguments.table):
        model = client.fit(table.values, weights=table.weights, **options)
    model.columns = table.columns
    return model


def _merged(arguments: Namespace, **options: Any) -> Model:
    from eigenframe import batch
    from eigenframe.cli.progress import show_stage

    table = {"weights": arguments.weights, **shared.table_options(arguments)}
    return batch.fit(
        arguments.tables, table=table, scheduler=arguments.scheduler, progress=show_stage, **options
    )


def _covariance(fit: Callable[..., Model], model: Model, options: dict[str, Any]) -> Array:
    """The matrix that `model` decomposes, however few components it has kept.

    It comes from a standardised fit, so that no variable loses digits beside a larger one.
    """
    import numpy as np

    from eigenframe.contract import TooLarge

    if len(model.mean) > _WIDEST_COVARIANCE:
        raise TooLarge(f"--covariance prints at most {_WIDEST_COVARIANCE:,} variables")
    whole = fit(**options | {"components": None, "variance": None, "standardize": True})
    axes = whole.components * np.sqrt(whole.explained_variance)[:, None]
    axes[:, whole.constant_columns] = 0
    units = whole.scale / model.scale
    return np.asarray(axes.T @ axes * np.outer(units, units))


def _check_outputs(arguments: Namespace) -> None:
    from eigenframe.contract import InvalidInput
    from eigenframe.formats.frames import is_sequence, scan_files
    from eigenframe.formats.outputs import PLOT_SUFFIXES, Inputs, check_output

    suffixes: dict[str, tuple[str, ...]] = {"save_model": ()}
    suffixes |= dict.fromkeys(_TABLES, (".csv", ".tsv", ".txt"))
    suffixes |= dict.fromkeys(_PLOTS, PLOT_SUFFIXES)
    outputs = {name: path for name in suffixes if (path := getattr(arguments, name))}
    for option, plots in _PLOT_OPTIONS.items():
        if getattr(arguments, option) and not outputs.keys() & set(plots):
            choices = ", ".join(f"--{plot.replace('_', '-')}" for plot in plots)
            raise InvalidInput(f"--{option} is for a plot; give one of {choices}")
    in_folders = [
        file
        for path in arguments.tables
        if is_sequence(path) and path.is_dir()
        for file in scan_files(path)
    ]
    Inputs([*arguments.tables, *in_folders, arguments.model]).protect_from(*outputs.values())
    for name, path in outputs.items():
        check_output(path, suffixes[name])
