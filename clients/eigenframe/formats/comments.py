"""What is known of a cloud, as lines of text for formats that have no other place for it."""

import re
from typing import Any
from urllib.parse import quote, unquote

from eigenframe.contract import Array, Cloud
from eigenframe.contract.cloud import NANOSECONDS

_PIECE_LENGTH = 900
"""Open3D and PCL read header lines into buffers of 1,024 bytes."""
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"


def of_system(cloud: Cloud) -> list[str]:
    lines = _in_pieces("crs", " ".join(cloud.crs.split()))
    if cloud.in_degrees:
        lines.append("crs degrees")
    if cloud.z_scale != 1:
        lines.append(f"crs z_scale {cloud.z_scale!r}")
    if cloud.up is not None and not cloud.crs:
        lines.append(_of_vector("crs up", cloud.up))
    return lines


def of_frame(cloud: Cloud) -> list[str]:
    """The frame's name is percent-encoded, so that no character of it can end the line."""
    lines = _in_pieces("frame_id", quote(cloud.frame_id, errors="replace"))
    if cloud.stamp:
        seconds, nanoseconds = divmod(cloud.stamp, NANOSECONDS)
        lines.append(f"stamp {seconds}.{nanoseconds:09}")
    return lines


def of_viewpoint(cloud: Cloud) -> list[str]:
    """Several viewpoints are fields instead."""
    if cloud.viewpoint is None or cloud.has_many_viewpoints:
        return []
    return [_of_vector("viewpoint", cloud.viewpoint)]


def details_in(comments: list[str]) -> dict[str, Any]:
    """Keywords for `Cloud`. Other programs' comments are passed over."""
    details: dict[str, Any] = {}
    pieces: dict[str, list[str]] = {"crs": [], "frame_id": []}
    for comment in comments:
        if piece := re.fullmatch(r"(crs|frame_id) \|(.*)\|", comment):
            pieces[piece[1]].append(piece[2])
        elif comment == "crs degrees":
            details["in_degrees"] = True
        elif scale := re.fullmatch(r"crs z_scale (\d+\.\d+)", comment):
            details["z_scale"] = float(scale[1])
        elif vector := re.fullmatch(rf"(crs up|viewpoint)((?: {_NUMBER}){{3}})", comment):
            details[vector[1].removeprefix("crs ")] = [
                float(number) for number in vector[2].split()
            ]
        elif stamp := re.fullmatch(r"stamp (\d{1,10})\.(\d{9})", comment):
            details["stamp"] = int(stamp[1]) * NANOSECONDS + int(stamp[2])
    if pieces["crs"]:
        details["crs"] = "".join(pieces["crs"])
    if pieces["frame_id"]:
        details["frame_id"] = unquote("".join(pieces["frame_id"]))
    return details


def _of_vector(key: str, vector: Array) -> str:
    return " ".join([key, *(f"{number:.17g}" for number in vector)])


def _in_pieces(key: str, text: str) -> list[str]:
    """Each piece stands between bars, which keep the spaces at its ends."""
    starts = range(0, len(text), _PIECE_LENGTH)
    return [f"{key} |{text[start : start + _PIECE_LENGTH]}|" for start in starts]
