"""Options and steps that several commands have in common."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eigenframe.client import Client, Cloud, Model
    from eigenframe.contract import Array
    from eigenframe.formats.tables import Table

CLOUD_FORMATS = "PCD, PLY, .bin or .npy"
ORIENT_OPTIONS = ("orient", "viewpoint", "up")


def note(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr)


def report(problem: object) -> int:
    note(f"eigenframe: {problem}")
    return 1


def add_server_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--server",
        metavar="ADDRESS",
        default=os.environ.get("EIGENFRAME_SERVER") or None,
        help="compute on HOST:PORT or unix:PATH (default: $EIGENFRAME_SERVER, or else here)",
    )


def add_cloud_arguments(parser: ArgumentParser) -> None:
    add_server_argument(parser)
    parser.add_argument(
        "--columns", type=int, help="float32 values a point in a .bin file (default: detected)"
    )
    parser.add_argument(
        "--keep-zeros", action="store_true", help="treat repeated (0, 0, 0) as real points"
    )


def add_normals_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-k", type=int, help="nearest points to use (default: adapt to each point)")
    parser.add_argument("--radius", type=float, metavar="R", help="use only points within R")
    add_orient_arguments(parser)


def add_orient_arguments(parser: ArgumentParser) -> None:
    rules = "auto (default), viewpoint, up, consistent or none"
    parser.add_argument("--orient", default="auto", metavar="RULE", help=rules)
    _add_vector(parser, "--viewpoint", "the point that normals face")
    _add_vector(parser, "--up", "the direction that normals face")


def add_box_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--box", default="pca", choices=("pca", "upright", "lshape", "tight"), help="default: pca"
    )


def add_pose_arguments(parser: ArgumentParser) -> None:
    add_files_arguments(parser)
    add_box_argument(parser)
    _add_vector(parser, "--up", "the vertical of an upright or lshape box (default: 0 0 1)")
    parser.add_argument(
        "--stable", action="store_true", help="keep each pose nearest to the previous file's"
    )


def add_labels_argument(parser: ArgumentParser, *, required: bool) -> None:
    meaning = "each point's segment: a field of the cloud, or an .npy file"
    parser.add_argument("--labels", required=required, metavar="FIELD", help=meaning)


def add_files_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help=CLOUD_FORMATS)
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    add_cloud_arguments(parser)


def add_rewrite_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help=CLOUD_FORMATS)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT", help="PCD or PLY"
    )
    add_cloud_arguments(parser)


def _add_vector(parser: ArgumentParser, name: str, meaning: str) -> None:
    parser.add_argument(name, type=float, nargs=3, metavar=("X", "Y", "Z"), help=meaning)


def add_table_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "reading the table; a column is a name or a number from 1"
    ).add_argument
    add("--columns", metavar="A,B,4-7", help="the variables (default: every column of numbers)")
    add("--label", metavar="A,B", help="label columns, or 'none' to guess none among the numbers")
    add("--decimal", choices=(".", ","), metavar="MARK", help=". or , (default: detected)")
    add(
        "--header",
        action="store_const",
        const=True,
        help="the first row holds names, though they are numbers",
    )
    add(
        "--no-header",
        dest="header",
        action="store_const",
        const=False,
        help="a first row of numbers is data",
    )


def load_table(
    arguments: Namespace, weights: str | None = None, model: Model | None = None
) -> Table:
    """With a `model`, the variables are those that it names."""
    from eigenframe.formats.tables import read_table

    columns = arguments.columns.split(",") if arguments.columns else None
    labels = {None: None, "none": []}.get(arguments.label, (arguments.label or "").split(","))
    table = read_table(
        arguments.table,
        columns=columns,
        like=model.columns if model else (),
        labels=labels,
        weights=weights,
        decimal=arguments.decimal,
        header=arguments.header,
    )
    note(*table.notes)
    return table


def connect(arguments: Namespace) -> Client:
    from eigenframe.client import Client

    return Client(arguments.server)


def load(path: Path, arguments: Namespace) -> Cloud:
    from eigenframe.formats import read_cloud

    cloud = read_cloud(path, columns=arguments.columns)
    return replace(cloud, keep_zeros=True) if arguments.keep_zeros else cloud


def picked(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names}


def labels_of(cloud: Cloud, source: str) -> Array:
    from eigenframe.contract.options import as_labels
    from eigenframe.formats.files import blaming
    from eigenframe.formats.npy import map_array

    if not source.lower().endswith(".npy"):
        return as_labels(cloud.field(source), source)
    with blaming(Path(source)):
        return as_labels(map_array(Path(source)), "labels")


def print_each(
    arguments: Namespace,
    analyse: Callable[[Client, Cloud, Any], Any],
    describe: Callable[[Any], str],
) -> int:
    """Analyse each file, given the last good result, and print it. A bad file stops no other."""
    from eigenframe.cli.summaries import as_json
    from eigenframe.contract import InvalidInput
    from eigenframe.formats.files import blaming

    status, result = 0, None
    with connect(arguments) as client:
        for path in arguments.files:
            try:
                cloud = load(path, arguments)
                with blaming(path):
                    result = analyse(client, cloud, result)
            except InvalidInput as error:
                status = report(error)
                continue
            print(
                as_json(result, file=str(path)) if arguments.json else f"{path}\n{describe(result)}"
            )
    return status


def normal_fields(normals: Array, status: Array) -> dict[str, Array]:
    from eigenframe.contract.cloud import NORMAL_FIELDS

    return {**dict(zip(NORMAL_FIELDS, normals.T, strict=True)), "normal_status": status}
