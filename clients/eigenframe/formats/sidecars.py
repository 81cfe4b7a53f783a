"""CSV and .npy have no place for a stamp, frame id, viewpoint or unit of z. A file beside has."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from eigenframe.contract import Cloud
from eigenframe.formats import comments
from eigenframe.formats.outputs import written_whole

_FIRST_LINE = "eigenframe 1, for a file of {} bytes"
"""The size keeps it from being applied to a later file of the same name."""


def write_beside(path: Path, cloud: Cloud) -> None:
    of_sensor = comments.of_frame(cloud) + comments.of_viewpoint(cloud)
    if not of_sensor and cloud.z_scale == 1:
        with suppress(OSError):  # There is seldom an old one, and its name may even be too long.
            _beside(path).unlink()
        return
    lines = [_FIRST_LINE.format(path.stat().st_size)]
    lines += of_sensor + comments.of_system(cloud)
    with written_whole(_beside(path)) as file:
        file.write("".join(f"{line}\n" for line in lines).encode())


def completed(path: Path, cloud: Cloud) -> Cloud:
    try:
        first, *lines = _beside(path).read_text("utf-8", "replace").split("\n")
    except OSError:
        return cloud
    is_current = first == _FIRST_LINE.format(path.stat().st_size)
    return replace(cloud, **comments.details_in(lines)) if is_current else cloud


def _beside(path: Path) -> Path:
    return path.with_name(f"{path.name}.frame")
