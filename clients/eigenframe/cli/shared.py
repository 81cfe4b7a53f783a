"""Options and steps that several commands have in common."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eigenframe.server.settings import flag_of, variable_of

if TYPE_CHECKING:
    from eigenframe.client import Client
    from eigenframe.formats.tables import Table

CLOUD_FORMATS = (
    "PCD, PLY, LAS, LAZ, E57, PTX, text, .bin, .npy, a mesh, a depth image, a ROS bag, MCAP, or a "
    "folder of them"
)
WRITTEN_FORMATS = ("pcd", "ply", "las", "laz", "csv", "npy")


def note(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr)


def report(problem: object) -> int:
    note(f"eigenframe: {problem}")
    return 1


def add_server_argument(parser: ArgumentParser, otherwise: str | None = None) -> None:
    group = parser.add_argument_group(
        "using a server", "Each is also a variable: --server-ca is EIGENFRAME_SERVER_CA."
    )

    def add(name: str, metavar: str, meaning: str, default: str | None = None, **rest: Any) -> None:
        default = os.environ.get(variable_of(name)) or default
        group.add_argument(flag_of(name), metavar=metavar, help=meaning, default=default, **rest)

    where = f"HOST:PORT, several between commas, or unix:PATH (default: {otherwise or 'no server'})"
    add("server", "ADDRESS", where, otherwise)
    add("timeout", "S", "seconds that a call may take (default: 60)", type=float)
    add("server_ca", "PEM", "use TLS, and trust this authority, or with 'system' the public ones")
    add("client_cert", "PEM", "this client's certificate, for mutual TLS")
    add("client_key", "PEM", "its private key")


def add_cloud_arguments(parser: ArgumentParser) -> None:
    add_server_argument(parser)
    add = parser.add_argument
    meaning = "values a point in a .bin file, or where x, y and z are in text, as 2,3,4"
    add("--columns", help=f"{meaning} (default: what the file shows)")
    add("--dtype", choices=("float32", "float64"), help="of a .bin file (default: what it shows)")
    _add_encoding(add)
    add("--topic", help="which of a bag's topics of clouds, laser scans or depth images")
    add_sensor_arguments(parser)
    meaning = "read 16-bit PNG or TIFF as depth images from this camera; or give its 3x3 by rows"
    add("--intrinsics", metavar="FX,FY,CX,CY", help=meaning)
    add("--frame", type=int, metavar="N", help="only this frame, counting from 0")
    add_lengths_argument(parser)
    add_keep_argument(parser)


def add_sensor_arguments(parser: ArgumentParser) -> None:
    """For ROS messages, live or in a bag."""
    add = parser.add_argument
    meaning = "the sensor's frame in TF, which gives the viewpoint of a cloud in another frame"
    add("--sensor-frame", metavar="FRAME", help=meaning)
    meaning = "the depth images' CameraInfo (default: camera_info beside them)"
    add("--camera-info", metavar="TOPIC", help=meaning)
    meaning = "the length that a depth image's 1 stands for (default: 0.001, or 1 for floats)"
    add("--depth-scale", type=float, metavar="S", help=meaning)


def add_lengths_argument(parser: ArgumentParser) -> None:
    meaning = "x and y are lengths, though they seem to be degrees"
    parser.add_argument("--lengths", action="store_true", help=meaning)


def add_keep_argument(parser: ArgumentParser) -> None:
    meaning = (
        "use only such points, as classification=2,6 or 'z<120', also with != <= > >=; the others "
        "keep their rows, as missing. Give it again for each further condition"
    )
    parser.add_argument("--keep", action="append", metavar="FIELD=A,B", help=meaning)


def add_analysis_arguments(parser: ArgumentParser, analysis: str, *omit: str) -> None:
    from eigenframe.cli.flags import add_flags

    add_flags(parser, analysis, omit)


def add_precision_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--precision",
        default="auto",
        choices=("auto", "float32", "float64"),
        help="of PCD, PLY and MCAP coordinates (default: float32, unless that would move them)",
    )


def _add_encoding(add: Callable[..., object]) -> None:
    add("--encoding", metavar="NAME", help="of a text file, as cp1250 (default: detected)")


def add_scheduler_argument(parser: ArgumentParser) -> None:
    meaning = "run on this Dask cluster, whose workers must see the files at the same paths"
    parser.add_argument("--scheduler", metavar="ADDRESS", help=meaning)


def refuse_with_merging(**options: object) -> None:
    from eigenframe.contract import InvalidInput

    for name in filter(options.get, options):
        raise InvalidInput(f"{flag_of(name)} cannot be used when files are merged")


def add_stable_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--stable",
        action=BooleanOptionalAction,
        help="keep each pose nearest to the previous one (default: within a bag or folder)",
    )


def add_files_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help=CLOUD_FORMATS)
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    add_cloud_arguments(parser)


def add_rewrite_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help=CLOUD_FORMATS)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="OUT",
        help="a file; for a bag or folder, a folder or an .mcap bag",
    )
    parser.add_argument(
        "--format",
        choices=WRITTEN_FORMATS,
        help="of a folder's files (default: the input's, or pcd)",
    )
    add_precision_argument(parser)
    add_cloud_arguments(parser)


def add_table_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "reading the table; a column is a name or a number from 1"
    ).add_argument
    add("--columns", metavar="A,B,4-7", help="the variables (default: every column of numbers)")
    add(
        "--label", metavar="A,B", help="further label columns, or 'none' for none among the numbers"
    )
    add("--sheet", metavar="NAME", help="of a workbook (default: the only one with numbers)")
    meaning = "with 'columns' the table is turned, and these options speak of the turned one"
    add("--samples", choices=("rows", "columns"), default="rows", help=meaning)
    _add_encoding(add)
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
    for flag, value, meaning in (
        ("--skip-summaries", False, "leave out rows of means or totals at either end"),
        ("--keep-summaries", True, "such rows are samples"),
    ):
        add(flag, dest="keep_summaries", action="store_const", const=value, help=meaning)


def load_table(arguments: Namespace, **options: Any) -> Table:
    """`options` are further ones of `read_table`."""
    from eigenframe.formats.tables import read_table

    table = read_table(arguments.table, **options, **table_options(arguments))
    note(*table.notes)
    return table


def table_options(arguments: Namespace) -> dict[str, Any]:
    columns = arguments.columns.split(",") if arguments.columns else None
    labels = {None: None, "none": []}.get(arguments.label, (arguments.label or "").split(","))
    others = picked(
        arguments, "decimal", "header", "encoding", "keep_summaries", "sheet", "samples"
    )
    return {"columns": columns, "labels": labels, **others}


def connect(arguments: Namespace) -> Client:
    from eigenframe.client import Client, Tls

    ca = arguments.server_ca
    cert = arguments.client_cert
    key = arguments.client_key
    tls = Tls(ca=None if ca == "system" else ca, cert=cert, key=key) if ca or cert or key else None
    return Client(arguments.server, timeout=arguments.timeout, tls=tls)


def picked(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names}
