"""Writing LAS and LAZ. A cloud that was read from one keeps its header, scale and records."""

import copy
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, BinaryIO

import numpy as np

from eigenframe.contract import Array, Cloud, FileError, needs_extra
from eigenframe.formats import colours, fields
from eigenframe.formats.las import PDAL_NAMES, bit_fields_of, lowest_bit

with needs_extra("formats", "Writing LAS"):
    import laspy
    import lazrs
    import pyproj

_LARGEST_STEP_COUNT = 2**31 - 2
_LONGEST_NAME = 32


def write_las(file: BinaryIO, parts: Iterable[Cloud], _: int) -> None:
    remaining = iter(parts)
    first = next(remaining)
    header = _header(first)
    compress = file.name.lower().endswith(".laz")
    try:
        _write(file, header, compress, chain([first], remaining))
    except lazrs.LazrsError as error:
        raise FileError(f"writing failed; is the disk full? ({error})") from None


def _write(file: BinaryIO, header: Any, compress: bool, parts: Iterable[Cloud]) -> None:
    # Other people's headers hold text in any encoding.
    with laspy.LasWriter(file, header, compress, closefd=False, encoding_errors="replace") as out:
        for part in parts:
            out.write_points(laspy.PackedPointRecord(_records(part, header), header.point_format))
        if header.evlrs:
            out.write_evlrs(header.evlrs)


def _header(cloud: Cloud) -> Any:
    if not np.isfinite(cloud.points).all():
        raise FileError("LAS cannot hold points that are NaN or infinite; write PCD or PLY instead")
    kept = isinstance(cloud.file_header, laspy.LasHeader)
    header = _copied(cloud.file_header) if kept else _new(cloud)
    if len(cloud) and not (kept and _steps(cloud.points, header) is not None):
        header.scales, header.offsets = _finest_scaling(cloud.points)
    columns = _columns(cloud, header)
    extras = list(header.point_format.extra_dimensions)
    if outdated := [e.name for e in extras if not _holds(e, columns.get(e.name))]:
        header.remove_extra_dims(outdated)
    taken = set(header.point_format.dimension_names)
    added = fields.flattened({name: v for name, v in columns.items() if name not in taken})
    for name in added:
        if len(name.encode()) > _LONGEST_NAME:
            raise FileError(f"LAS names hold {_LONGEST_NAME} bytes, and {name!r} has more")
    if added:
        header.add_extra_dims([laspy.ExtraBytesParams(n, v.dtype) for n, v in added.items()])
    return header


def _copied(source: Any) -> Any:
    header = copy.deepcopy(source)
    for records in (header.vlrs, header.evlrs or []):  # The index of a COPC file would be wrong.
        records[:] = [r for r in records if r.user_id not in ("copc", "laszip encoded")]
    if header.version.minor == 0:
        header.version = laspy.header.Version(1, 1)
    return header


def _new(cloud: Cloud) -> Any:
    coloured = {"red", "rgb", "rgba"} & cloud.fields.keys()
    header = laspy.LasHeader(version="1.4", point_format=7 if coloured else 6)
    header.generating_software, header.global_encoding.wkt = "eigenframe", True
    if cloud.crs:
        try:
            text = pyproj.CRS(cloud.crs).to_wkt("WKT1_GDAL") if "[" not in cloud.crs else cloud.crs
        except pyproj.exceptions.CRSError:
            raise FileError(f"the coordinate system {cloud.crs[:80]!r} is unknown") from None
        header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(text))
    return header


def _finest_scaling(points: Array) -> tuple[Array, Array]:
    """The smallest power of ten that reaches every point. An origin among them stays exact."""
    low, high = points.min(axis=0).astype(float), points.max(axis=0).astype(float)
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
    columns = {}
    for name, values in colours.unpacked(fields.storable(cloud.fields)).items():
        usual = name if name.lower() in cloud.fields else name.lower()
        if name in ("X", "Y", "Z") or (usual in standard and not _holds(standard[usual], values)):
            columns[f"{name}_original"] = values
        else:
            columns[usual if usual in standard else extra.get(name, PDAL_NAMES.get(name, name))] = (
                values
            )
    if "Eigenvalues" in columns:  # PDAL counts from the smallest.
        ascending = columns.pop("Eigenvalues").T[::-1]
        columns |= {f"Eigenvalue{index}": values for index, values in enumerate(ascending)}
    for name in [name for name in columns if columns[name].ndim > 1 and name not in extra.values()]:
        columns |= fields.flattened({name: columns.pop(name)})
    return columns


def _holds(dimension: Any, values: Array | None) -> bool:
    """Whether the dimension can store these values unchanged."""
    if values is None or (values.shape[1:] or (1,)) != (dimension.num_elements,):
        return False
    if dimension.is_scaled:
        values = (values - dimension.offsets) / dimension.scales
        values = np.where(np.abs(values - np.rint(values)) < 1e-3, np.rint(values), values)
    elif dimension.dtype is not None and np.can_cast(values.dtype, dimension.dtype.base):
        return True
    if dimension.kind == laspy.DimensionKind.FloatingPoint:
        return bool(dimension.dtype.base == np.float64)
    whole = values.dtype.kind != "f" or (values == np.rint(values)).all()
    return bool(
        whole and dimension.min <= values.min(initial=0) <= values.max(initial=0) <= dimension.max
    )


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
