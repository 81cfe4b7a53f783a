"""Writing LAS and LAZ. A cloud that was read from one keeps its header, scale and records."""

import copy
import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any, BinaryIO

import numpy as np

from eigenframe.contract import Array, Cloud, FileError, needs_extra
from eigenframe.formats import colours, comments, crs, fields
from eigenframe.formats.las import copc
from eigenframe.formats.las import variable_records as kinds
from eigenframe.formats.las.reader import PDAL_NAMES, bit_fields_of, lowest_bit
from eigenframe.formats.las.variable_records import Record, Source

with needs_extra("formats", "Writing LAS"):
    import laspy
    import lazrs

    from eigenframe.formats.las import assembly
    from eigenframe.formats.las.extra_dimensions import described, fit_extra_dimensions, holds

_log = logging.getLogger(__name__)
_LARGEST_STEP_COUNT = 2**31 - 2
_SECONDS_A_WEEK = 7 * 24 * 3600
_REMADE_USERS = (b"copc", b"laszip encoded")
"""Their records describe how the old file's points were packed."""


def write_las(file: BinaryIO, parts: Iterable[Cloud], count: int) -> None:
    remaining = map(_with_16_bit_colour, parts)
    first = next(remaining)
    target = _target(first)
    name = file.name.lower()
    records = (_records(part, target.header) for part in chain([first], remaining))
    try:
        if name.endswith(copc.SUFFIX) and _can_keep_tree(first, count):
            assembly.write_copc(file, target, records, first.file_header)
        elif name.endswith(".laz"):
            assembly.write_compressed(file, target, records)
        else:
            assembly.write_plain(file, target, records)
    except lazrs.LazrsError as error:
        raise FileError(f"writing failed; is the disk full? ({error})") from None


def _can_keep_tree(first: Cloud, count: int) -> bool:
    """Readers choose by the name's ending, so one that promises COPC in vain gets a warning."""
    source = first.file_header
    if isinstance(source, Source) and copc.is_tree_of(source, first.points, count):
        return True
    _log.warning("These points have no COPC tree, so the file is plain LAZ; rename it for PDAL")
    return False


def _with_16_bit_colour(cloud: Cloud) -> Cloud:
    """Colours that came from LAS stay as they are."""
    red = cloud.fields.get("red")
    if isinstance(cloud.file_header, Source) and red is not None and red.dtype == np.uint16:
        return cloud
    return replace(cloud, fields=colours.in_16_bits(cloud.fields))


def _target(cloud: Cloud) -> Source:
    """The header and records of the file to be written."""
    if not np.isfinite(cloud.points).all():
        raise FileError("LAS cannot hold points that are NaN or infinite; write PCD or PLY instead")
    is_kept = isinstance(cloud.file_header, Source)
    source = cloud.file_header if is_kept else _new(cloud)
    header = copy.deepcopy(source.header)
    header.extra_header_bytes = b""
    header.are_points_compressed = False
    if len(cloud) and not (is_kept and _steps(cloud.points, header) is not None):
        header.scales, header.offsets = _finest_scaling(cloud.points)
    fit_extra_dimensions(header, _columns(cloud, header))
    records, extended = _kept(source.records), _kept(source.extended)
    if descriptors := described(header, source.data_of(kinds.EXTRA_BYTES)):
        records.append(Record(kinds.EXTRA_BYTES, descriptors, b"Extra Bytes Record"))
    if lines := comments.of_frame(cloud) + comments.of_viewpoint(cloud):
        records.append(
            Record(kinds.FRAME, "\n".join(lines).encode(), b"Stamp, frame id and viewpoint")
        )
    if header.version.minor < 4 and (descriptors or extended):
        # Extra dimensions are part of LAS only from 1.4, and PDAL ignores them before that.
        header.version = laspy.header.Version(1, 4)
        header.global_encoding.wkt = bool(source.data_of(kinds.WKT)) and not source.data_of(
            kinds.GEO_KEYS
        )
    elif header.version.minor == 0:  # laspy cannot write it, and 1.1 has the same layout.
        header.version = laspy.header.Version(1, 1)
    _state_waveforms(header, extended)
    return Source(header, records, extended)


def _kept(records: list[Record]) -> list[Record]:
    remade = (kinds.EXTRA_BYTES, kinds.FRAME)
    return [r for r in records if r.kind[0] not in _REMADE_USERS and r.kind not in remade]


def _state_waveforms(header: Any, extended: list[Record]) -> None:
    """Waveforms inside the file go first after the points. Those in another file stay behind."""
    extended.sort(key=lambda record: record.kind != kinds.WAVEFORMS)
    flags = header.global_encoding
    if flags.waveform_data_packets_external:
        _log.warning("The waveforms are in a .wdp file beside the input, which is not copied")
    flags.waveform_data_packets_external = False
    flags.waveform_data_packets_internal = any(r.kind == kinds.WAVEFORMS for r in extended)


def _new(cloud: Cloud) -> Source:
    header = laspy.LasHeader(version="1.4", point_format=7 if "red" in cloud.fields else 6)
    header.generating_software = "eigenframe"
    header.global_encoding.wkt = True
    times = cloud.fields.get("gps_time", np.zeros(0))
    if times.dtype.kind in "iuf" and ((times < 0) | (times > _SECONDS_A_WEEK)).any():
        header.global_encoding.gps_time_type = laspy.header.GpsTimeType.STANDARD
    if not cloud.crs:
        return Source(header, [], [])
    if (wkt := crs.as_wkt(cloud.crs)) is None:
        raise FileError(f"the coordinate system {cloud.crs[:80]!r} is unknown")
    return Source(header, [Record(kinds.WKT, wkt.encode() + b"\0", b"OGC WKT")], [])


def _finest_scaling(points: Array) -> tuple[Array, Array]:
    """The smallest power of ten that reaches every point. An origin among them stays exact."""
    low = points.min(axis=0).astype(float)
    high = points.max(axis=0).astype(float)
    offsets = np.where((low <= 0) & (high >= 0), 0.0, low / 2 + high / 2)
    reach = np.maximum(high - offsets, offsets - low)
    reach = np.where(reach > 0, reach, 1.0)
    scales = 10.0 ** np.ceil(np.log10(1.01 * reach / _LARGEST_STEP_COUNT))
    return scales, np.round(offsets / scales / 1e6) * 1e6 * scales


def _steps(points: Array, header: Any) -> dict[str, Array] | None:
    """X, Y and Z as LAS stores them, unless one is out of range."""
    steps = {}
    for axis, name in enumerate("XYZ"):
        values = np.subtract(points[:, axis], header.offsets[axis], dtype=float)
        values /= header.scales[axis]
        steps[name] = np.rint(values, out=values)
        if not -(2**31) <= values.min(initial=0) <= values.max(initial=0) < 2**31:
            return None
    return steps


def _columns(cloud: Cloud, header: Any) -> dict[str, Array]:
    """The fields by their names in the file. One that does not fit its usual place is renamed."""
    layout = header.point_format
    standard = {dimension.name: dimension for dimension in layout.standard_dimensions}
    extra = {"_".join(name.split()): name for name in layout.extra_dimension_names}
    columns: dict[str, Array] = {}
    for name, values in colours.unpacked(fields.storable(cloud.fields)).items():
        usual = name if name.lower() in cloud.fields else name.lower()
        if name in ("X", "Y", "Z") or (usual in standard and not holds(standard[usual], values)):
            columns |= fields.flattened({f"{name}_original": values})
        elif usual in standard or name in extra:
            columns[usual if usual in standard else extra[name]] = values
        elif name == "eigenvalues" and values.ndim > 1:  # PDAL counts from the smallest.
            columns |= {f"Eigenvalue{index}": part for index, part in enumerate(values.T[::-1])}
        else:
            columns |= fields.flattened({PDAL_NAMES.get(name, name): values})
    return columns


def _records(cloud: Cloud, header: Any) -> Array:
    if (steps := _steps(cloud.points, header)) is None:
        raise FileError("some points are outside the range that the LAS header's scale allows")
    columns = steps | _columns(cloud, header)
    for extra in header.point_format.extra_dimensions:
        if extra.is_scaled:
            raw = (columns[extra.name] - extra.offsets) / extra.scales
            columns[extra.name] = raw if extra.dtype.base.kind == "f" else np.rint(raw)
    records = np.zeros(len(cloud), header.point_format.dtype())
    fields.fill(records, _with_bit_fields(columns, header.point_format, len(cloud)))
    return records


def _with_bit_fields(columns: Mapping[str, Array], layout: Any, count: int) -> dict[str, Array]:
    only_return = np.ones(count, np.uint8)
    packed = {"return_number": only_return, "number_of_returns": only_return, **columns}
    for name, bit_fields in bit_fields_of(layout).items():
        byte = np.zeros(count, np.uint8)
        for bits in bit_fields:
            if bits.name in packed:
                byte |= packed.pop(bits.name).astype(np.uint8) * np.uint8(lowest_bit(bits.mask))
        packed[name] = byte
    return packed
