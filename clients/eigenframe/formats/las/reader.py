"""Reading LAS, LAZ and COPC, through laspy."""

import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from eigenframe.contract import Array, Cloud, FileError, needs_extra
from eigenframe.contract.analyses.normals import OUTPUTS
from eigenframe.contract.cloud import NORMAL_FIELDS
from eigenframe.contract.viewpoints import vertical_of
from eigenframe.formats import comments, crs, fields
from eigenframe.formats.files import bytes_left, library_errors, part_sizes, read_exactly
from eigenframe.formats.las import variable_records as kinds
from eigenframe.formats.las.variable_records import Source, read_records

with needs_extra("formats", "LAS"):
    import laspy
    import lazrs

    from eigenframe.formats.las import geotiff

PDAL_NAMES = {
    name: name.title().replace("_", "") for name in (*NORMAL_FIELDS, "normal_status", *OUTPUTS)
} | {"entropy": "Eigenentropy"}

_MOST_POINTS_A_BYTE = 500
"""Identical points, which compress best, reach about 150."""
_CHUNKED_COMPRESSORS = (b"\2\0", b"\3\0")
_LAYERS = {10: 9, 11: 1, 12: 2, 13: 1}
_EXTRA_BYTES = 14
"""By the type of a LAZ item. Extra bytes have a layer each."""


def read_las(file: BinaryIO, most: int | None = None) -> Iterator[Cloud]:
    size = bytes_left(file)
    with library_errors("LAS file"):
        records, extended = read_records(file, size)
        file.seek(0)
        header = laspy.LasHeader.read_from(file)
        source = Source(header, records, extended)
        details = _details(source)
        file.seek(header.offset_to_point_data)
        for data in _point_bytes(file, header, size, most):
            points, others = _decoded(np.frombuffer(data, header.point_format.dtype()), header)
            guessed = not details.get("crs") and crs.looks_like_degrees(points)
            stated = details | {"up": vertical_of(details.get("crs", ""), points)}
            yield Cloud(points, others, **{**stated, "in_degrees": True} if guessed else stated)


def _details(source: Source) -> dict[str, Any]:
    """Keywords for `Cloud`."""
    details = comments.details_in(source.data_of(kinds.FRAME).decode(errors="replace").splitlines())
    details["file_header"] = source
    wkt = source.data_of(kinds.WKT).partition(b"\0")[0].decode(errors="replace").strip()
    keys = source.data_of(kinds.GEO_KEYS)
    if not (wkt or keys):
        return details
    system, in_degrees = geotiff.coordinate_system(wkt, keys, source.data_of(kinds.GEO_DOUBLES))
    if in_degrees and not crs.fits_on_globe(source.header.mins, source.header.maxs):
        return details  # Some writers state only the datum of a projection.
    return details | {"crs": system, "in_degrees": in_degrees, "z_scale": crs.z_scale(system)}


def _point_bytes(file: BinaryIO, header: Any, size: int, most: int | None) -> Iterator[Any]:
    count = header.point_count
    width = header.point_format.size
    stored = size - header.offset_to_point_data
    if count > (stored * _MOST_POINTS_A_BYTE if header.are_points_compressed else stored // width):
        raise FileError(f"the file is truncated: {stored} bytes cannot hold its {count} points")
    if not (header.are_points_compressed and count):
        yield from (read_exactly(file, n * width) for n in part_sizes(count, most))
        return
    settings = header.vlrs.get("LasZipVlr")[0].record_data
    if settings[:2] not in _CHUNKED_COMPRESSORS:  # LASzip 1.x, which only LASzip itself reads.
        file.seek(0)
        reader = laspy.LasReader(file, closefd=False, laz_backend=laspy.LazBackend.Laszip)
        yield from (reader.read_points(n).array for n in part_sizes(count, most))
        return
    decompressor = _decompressor(file, settings, header, size)
    for part in part_sizes(count, most):
        data = np.empty(part * width, np.uint8)
        decompressor.decompress_many(data)
        yield data


def _decompressor(file: BinaryIO, settings: bytes, header: Any, size: int) -> Any:
    """lazrs ends the process if it cannot allocate what a chunk table claims, so check it first."""
    start = file.tell()
    count = header.point_count
    vlr = lazrs.LazVlr(settings)
    (table_at,) = struct.unpack("<q", file.read(8))
    if table_at == -1:  # Written without seeking, so the position is at the end.
        file.seek(size - 8)
        (table_at,) = struct.unpack("<q", file.read(8))
    if not start + 8 <= table_at <= size - 8:
        raise FileError("the file is truncated: its table of compressed chunks is missing")
    file.seek(table_at + 4)
    if struct.unpack("<I", file.read(4))[0] > size or vlr.item_size() != header.point_format.size:
        raise FileError("the file is damaged: its compression disagrees with its header")
    file.seek(start)
    chunks = lazrs.read_chunk_table(file, vlr)
    if sum(points for points, _ in chunks) < count or sum(held for _, held in chunks) > size:
        raise FileError(f"the file is truncated: its chunks do not hold its {count} points")
    _check_layers(file, settings, chunks, start + 8 + vlr.item_size())
    file.seek(start)
    shared_out = max(points for points, _ in chunks) < count
    return (lazrs.ParLasZipDecompressor if shared_out else lazrs.LasZipDecompressor)(file, settings)


def _check_layers(file: BinaryIO, settings: bytes, chunks: list[tuple[int, int]], at: int) -> None:
    """From format 6 on, a chunk's first point is followed by a count and each layer's size."""
    items = struct.iter_unpack("<HHH", settings[34:])
    layers = sum(
        width if kind == _EXTRA_BYTES else _LAYERS.get(kind, 0) for kind, width, _ in items
    )
    for points, held in chunks if layers else ():
        file.seek(at + 4)
        if points and held and np.frombuffer(file.read(4 * layers), "<u4").sum(dtype=int) > held:
            raise FileError("the file is damaged: a compressed chunk claims more than it holds")
        at += held


def _decoded(records: Array, header: Any) -> tuple[Array, dict[str, Array]]:
    points = np.empty((3, len(records)))
    with np.errstate(all="ignore"):
        for axis, name in enumerate("XYZ"):
            np.multiply(records[name], header.scales[axis], out=points[axis])
            points[axis] += header.offsets[axis]
    columns = {}
    for name in (records.dtype.names or ())[3:]:
        if not (bit_fields := bit_fields_of(header.point_format).get(name)):
            columns[name] = records[name]
            continue
        byte = records[name].copy()
        columns |= {bits.name: (byte & bits.mask) // lowest_bit(bits.mask) for bits in bit_fields}
    for extra in header.point_format.extra_dimensions:
        if extra.is_scaled:
            columns[extra.name] = columns[extra.name] * extra.scales + extra.offsets
    names = {name: "_".join(name.split()) for name in columns} | fields.inverted(PDAL_NAMES)
    return points.T, fields.renamed(columns, names)


def bit_fields_of(layout: Any) -> Any:
    """Each byte that packs several fields, with their names and masks."""
    return laspy.point.dims.COMPOSED_FIELDS[layout.id]


def lowest_bit(mask: int) -> int:
    return mask & -mask
