"""Run the gRPC server."""

import os
from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--listen",
        metavar="ADDRESS",
        default=os.environ.get("EIGENFRAME_LISTEN") or "127.0.0.1:50051",
        help="HOST:PORT or unix:PATH (default: $EIGENFRAME_LISTEN, or 127.0.0.1:50051). "
        "Calls are neither encrypted nor authenticated",
    )


def run(arguments: Namespace) -> int:
    from eigenframe.server import serve

    serve(arguments.listen)
    return 0
