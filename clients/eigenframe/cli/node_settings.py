"""The ROS node's settings, from its flags and its parameters."""

import logging
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from typing import Any, NamedTuple

from eigenframe.cli import flags, shared
from eigenframe.contract import InvalidInput, kinds
from eigenframe.contract.analyses import declared_analyses
from eigenframe.contract.options import Option
from eigenframe.ros.outputs import OUTPUTS
from eigenframe.ros.sensor import Source
from eigenframe.server.settings import variable_of

_log = logging.getLogger(__name__)
_DEFAULT_ANALYSES = "normals,axes"
_DEFAULTS = {"normals": {"outputs": ("curvature", "uncertainty")}}
_FOR_ONE_CLOUD = ("queries", "normals")
_OWNERS = {"outputs": "normals", "reference": "axes"}
"""These differ in meaning between analyses, so without a prefix they are one analysis's."""
_SOURCE = tuple(field.name for field in fields(Source))
_CONNECTION = ("server", "timeout", "server_ca", "client_cert", "client_key")
_NUMBERS = ("timeout", "wait", "depth_scale")


class Settings(NamedTuple):
    source: Source
    analyses: dict[str, dict[str, Any]]
    """The options of each that is chosen."""
    connection: Namespace
    """For `shared.connect`."""


def add_flags(parser: ArgumentParser) -> None:
    """A flag that is not given is None, so that a parameter can stand for it."""
    add = parser.add_argument
    add("--topic", help=f"the sensor's topic (default: {Source.topic})")
    meaning = f"what to publish, among {', '.join(OUTPUTS)} (default: {_DEFAULT_ANALYSES})"
    add("--analyses", metavar="A,B", help=meaning)
    shared.add_sensor_arguments(parser)
    meaning = f"seconds that a frame waits for TF or CameraInfo (default: {Source.wait})"
    add("--wait", type=float, metavar="S", help=meaning)
    shared.add_server_argument(parser)
    parser.set_defaults(**dict.fromkeys(_CONNECTION))
    for analysis in OUTPUTS:
        flags.add_flags(parser, analysis, _FOR_ONE_CLOUD, _DEFAULTS.get(analysis, {}))
        parser.set_defaults(**dict.fromkeys(_options(analysis)))


def settled(arguments: Namespace, parameters: Mapping[str, Any]) -> Settings:
    """A flag overrules a parameter such as `normals.k`, which overrules one such as `k`."""
    own: dict[str, Any] = {}
    for name in ("analyses", *_SOURCE, *_CONNECTION):
        value = getattr(arguments, name)
        value = parameters.get(name) if value is None else value
        if name in _CONNECTION and value in (None, ""):
            value = os.environ.get(variable_of(name))
        if value not in (None, ""):  # Launch files write "" for a value that is not set.
            own[name] = _as_number(value) if name in _NUMBERS else value
    names = _as_names(own.get("analyses", _DEFAULT_ANALYSES))
    chosen = kinds.Names(tuple(OUTPUTS)).coerce("analyses", names)
    if not chosen:
        raise InvalidInput(f"analyses must name at least one of {list(OUTPUTS)}")
    _warn_of_unused(arguments, parameters, chosen)
    return Settings(
        Source(**{name: own[name] for name in _SOURCE if name in own}),
        {analysis: _given(analysis, arguments, parameters) for analysis in chosen},
        Namespace(**{name: own.get(name) for name in _CONNECTION}),
    )


def _options(analysis: str) -> dict[str, Option]:
    return {n: o for n, o in flags.offered(analysis).items() if n not in _FOR_ONE_CLOUD}


def _unprefixed(analysis: str) -> list[str]:
    """Its options that a flag, or a parameter with no prefix, sets."""
    return [name for name in _options(analysis) if _OWNERS.get(name, analysis) == analysis]


def _given(analysis: str, arguments: Namespace, parameters: Mapping[str, Any]) -> dict[str, Any]:
    options = _options(analysis)
    plain = _unprefixed(analysis)
    prefix = f"{analysis}."
    prefixed = {n.removeprefix(prefix): v for n, v in parameters.items() if n.startswith(prefix)}
    for name in prefixed:
        kinds.check_choice(f"each parameter of {analysis}", name, list(options))
    common = _typed({name: parameters.get(name) for name in plain}, options)
    specific = _typed(prefixed, options)
    flagged = flags.given(Namespace(**shared.picked(arguments, *plain)), analysis)
    given = _DEFAULTS.get(analysis, {}) | common | specific | _typed(flagged, options)
    if "box" in options and "up" not in specific:
        given = flags.for_box_beside_normals({"box": options["box"].default, **given})
    if "labels" in options and "labels" not in given:
        raise InvalidInput(
            f"{analysis} needs the labels parameter (--labels): the field that has each point's"
        )
    declared_analyses()[analysis].of(given)  # A bad value is refused before ROS sees any topic.
    return given


def _typed(values: Mapping[str, Any], options: Mapping[str, Option]) -> dict[str, Any]:
    """Those that are set, in the forms that the options take."""
    typed = {}
    for name, value in values.items():
        kind = options[name].kind
        if isinstance(kind, kinds.Names) and value is not None:
            typed[name] = _as_names(value)
        elif value is not None and not (isinstance(value, str) and not value):
            typed[name] = _as_number(value) if isinstance(kind, kinds.Positive) else value
    return typed


def _as_names(value: Any) -> Any:
    """ROS 2 has no empty list, and a launch argument is text."""
    return flags.names_in(value) if isinstance(value, str) else value


def _as_number(value: Any) -> Any:
    """YAML takes 1e-3 for text."""
    if isinstance(value, str):
        with suppress(ValueError):
            return float(value)
    return value


def _warn_of_unused(
    arguments: Namespace, parameters: Mapping[str, Any], chosen: tuple[str, ...]
) -> None:
    """They are not refused, since nodes may share a file of parameters."""
    used = {"analyses", *_SOURCE, *_CONNECTION}
    for analysis in chosen:
        used |= {*_unprefixed(analysis), *(f"{analysis}.{name}" for name in _options(analysis))}
    flagged = {n for a in OUTPUTS for n in _options(a) if getattr(arguments, n) is not None}
    if unused := sorted((flagged | parameters.keys()) - used):
        _log.warning("With analyses %s, these have no effect: %s", list(chosen), ", ".join(unused))
