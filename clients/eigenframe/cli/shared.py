"""Options and steps that several commands have in common."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from eigenframe.client import Client, Cloud, Model, Normals
    from eigenframe.formats.tables import Table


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
    parser.add_argument(
        "-k", type=int, help="nearest points to use (default: 20, or all in --radius)"
    )
    parser.add_argument("--radius", type=float, metavar="R", help="use only points within R")
    parser.add_argument(
        "--orient", default="auto", metavar="RULE", help="auto (default), viewpoint, up or none"
    )
    for name, meaning in (("--viewpoint", "point"), ("--up", "direction")):
        parser.add_argument(
            name,
            type=float,
            nargs=3,
            metavar=("X", "Y", "Z"),
            help=f"the {meaning} that normals face",
        )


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


def normals_of(cloud: Cloud, client: Client, arguments: Namespace) -> Normals:
    names = ("k", "radius", "orient", "viewpoint", "up")
    return client.normals(cloud, **{name: getattr(arguments, name) for name in names})
