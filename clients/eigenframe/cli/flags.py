"""An analysis's options as flags, and the flags' values as its options."""

import json
from argparse import ArgumentError, ArgumentParser, Namespace
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from eigenframe.contract import Cloud, FileError, kinds
from eigenframe.contract.analyses import declared_analyses
from eigenframe.contract.filters import number_or_word
from eigenframe.contract.options import STANDING_BOXES, Option
from eigenframe.formats import read_cloud
from eigenframe.formats.files import blaming
from eigenframe.formats.npy import map_array
from eigenframe.formats.reading import Reading
from eigenframe.server.settings import flag_of


def add_flags(
    parser: ArgumentParser, analysis: str, omit: Collection[str], defaults: Mapping[str, Any] = {}
) -> None:
    """One for each option that callers give, in a group named for the analysis.

    `defaults` are those in which the command differs from the method.
    """
    group = parser.add_argument_group(analysis)
    for name, option in reversed(offered(analysis).items()):
        if name not in omit:
            option = option._replace(default=defaults.get(name, option.default))
            flag = f"-{name}" if len(name) == 1 else flag_of(name)
            with suppress(ArgumentError):  # Two analyses of one command share the flag.
                group.add_argument(flag, default=option.default, **_described(option))


def given(arguments: Namespace, analysis: str) -> dict[str, Any]:
    """Keywords for the analysis's method, with what any file among them holds."""
    return {
        name: _loaded(getattr(arguments, name), option.kind, arguments)
        for name, option in offered(analysis).items()
        if hasattr(arguments, name)
    }


def files_among(arguments: Namespace, analysis: str) -> list[Path]:
    """Those that the options name, which no output may replace."""
    values = (getattr(arguments, name, None) for name in offered(analysis))
    return [value for value in values if isinstance(value, Path)]


def for_reading(arguments: Namespace) -> dict[str, Any]:
    """Keywords for `read_cloud`."""
    values = {field.name: getattr(arguments, field.name, None) for field in fields(Reading)}
    return {name: value for name, value in values.items() if value is not None}


def for_box_beside_normals(options: dict[str, Any]) -> dict[str, Any]:
    """Where --up serves normals too, only a box that stands upright takes it."""
    return options if options["box"] in STANDING_BOXES else {**options, "up": None}


def offered(analysis: str) -> dict[str, Option]:
    declared = declared_analyses()[analysis].declared()
    return {name: option for name, option in declared.items() if option.help is not None}


def _described(option: Option) -> dict[str, Any]:
    """Keywords for argparse."""
    meaning = option.help
    default = option.default
    keywords: dict[str, Any]
    match option.kind:
        case kinds.Switch():
            keywords = {"action": "store_const", "const": True}
            default = None
        case kinds.Choice(choices):
            keywords = {"type": type(choices[0]), "metavar": "|".join(map(str, choices))}
        case kinds.Count():
            keywords = {"type": int}
        case kinds.Positive() | kinds.Share():
            keywords = {"type": float}
        case kinds.Several():
            keywords = {"type": _numbers, "metavar": "A,B"}
        case kinds.Position() | kinds.Direction():
            keywords = {"type": float, "nargs": 3, "metavar": ("X", "Y", "Z")}
        case kinds.Names(choices, groups):
            keywords = {"type": names_in, "metavar": "A,B"}
            meaning = f"{meaning}, among {', '.join([*choices, *groups])}"
            default = ",".join(default)
        case kinds.Points():
            keywords = {"type": Path, "metavar": "FILE"}
        case kinds.Vectors():
            keywords = {"type": Path, "metavar": "FILE.npy"}
        case kinds.Rotations():
            keywords = {"type": Path, "metavar": "FILE"}
            meaning = f"{meaning}: an earlier --json result, or rotations in JSON or .npy"
        case kinds.Labels():
            keywords = {"type": _field_or_file, "metavar": "FIELD"}
            meaning = f"{meaning}: a field of the cloud, or an .npy file"
        case _:
            keywords = {}
    return {**keywords, "help": meaning if default is None else f"{meaning} (default: {default})"}


def names_in(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _numbers(text: str) -> Any:
    """One number, or a list if there is a comma. A word is left for the option to judge."""
    values = list(map(number_or_word, names_in(text)))
    return values[0] if len(values) == 1 and "," not in text else values


def _field_or_file(text: str) -> str | Path:
    return Path(text) if text.lower().endswith(".npy") else text


def _loaded(value: Any, kind: kinds.Kind, arguments: Namespace) -> Any:
    if not isinstance(value, Path):
        return value
    if isinstance(kind, kinds.Points):
        return _further_cloud(value, arguments)
    with blaming(value):
        if isinstance(kind, kinds.Labels):
            return kinds.as_labels(map_array(value), "labels")
        if isinstance(kind, kinds.Vectors):
            return kind.coerce("normals", map_array(value))
        rotations = map_array(value) if value.suffix.lower() == ".npy" else _rotations_in(value)
        if isinstance(rotations, dict) and kind == kinds.Rotations(several=False):
            raise FileError("this has a rotation for each segment, and one rotation is needed")
        return rotations


def _further_cloud(path: Path, arguments: Namespace) -> Cloud:
    """The flags for reading describe the main input, so they serve this one only where it asks."""
    try:
        cloud = read_cloud(path, lengths=arguments.lengths)
    except FileError:
        cloud = read_cloud(path, **for_reading(arguments) | {"keep": ()})
    with blaming(path):
        cloud.for_analysis()  # Refuses degrees.
    return cloud


def _rotations_in(path: Path) -> Any:
    """Of several results, one a line, the last counts."""
    text = path.read_bytes().strip()
    try:
        content = json.loads(text.splitlines()[-1] if b"}\n{" in text.replace(b"\r", b"") else text)
        if not isinstance(content, dict):
            return content
        if "rotation" not in content:
            return {int(label): rotation for label, rotation in content.items()}
        if "labels" not in content:
            return content["rotation"]
        pairs = zip(content["labels"], content["rotation"], strict=True)
        return {label: rotation for label, rotation in pairs if rotation[0][0] is not None}
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise FileError(f"this is no JSON of a result or of rotations ({error})") from None
