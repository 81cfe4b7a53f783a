"""Reading LAS, LAZ and COPC, through laspy."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np

from eigenframe.contract import Array, Cloud, FileError, needs_extra
from eigenframe.contract.cloud import NORMAL_FIELDS
from eigenframe.contract.options import OUTPUTS
from eigenframe.formats import crs, fields
from eigenframe.formats.files import bytes_left, library_errors, part_sizes, read_exactly

with needs_extra("formats", "LAS"):
    import laspy
    import lazrs
    import pyproj

PDAL_NAMES = {
    name: name.title().replace("_", "") for name in (*NORMAL_FIELDS, "normal_status", *OUTPUTS)
} | {"entropy": "Eigenentropy"}

_VLR_BYTES, _EVLR_BYTES = 54, 60
_MOST_POINTS_A_BYTE = 500
"""Identical points, which compress best, reach about 150."""
_CHUNKED_COMPRESSORS = (b"\2\0", b"\3\0")
_LAYERS, _EXTRA_BYTES = {10: 9, 11: 1, 12: 2, 13: 1}, 14
"""By the type of a LAZ item. Extra bytes have a layer each."""


def read_las(file: BinaryIO, most: int | None = None) -> Iterator[Cloud]:
    size = bytes_left(file)
    with library_errors("LAS file"):
        _check_record_counts(file, size)
        header = laspy.LasHeader.read_from(file, read_evlrs=True)
        system, in_degrees = _coordinate_system(header)
        file.seek(header.offset_to_point_data)
        record = header.point_format.dtype()
        for data in _point_bytes(file, header, size, most):
            points, others = _decoded(np.frombuffer(data, record), header)
            guessed = not system and crs.looks_like_degrees(points)
            yield Cloud(
                points, others, crs=system, in_degrees=in_degrees or guessed, file_header=header
            )


def _check_record_counts(file: BinaryIO, size: int) -> None:
    """laspy would loop and allocate for as much as the header claims."""
    head = file.read(247)
    if head[:4] != b"LASF":
        raise FileError("this is not a LAS file: it does not start with 'LASF'")
    start, records = struct.unpack_from("<II", head, 96)
    at, extended = struct.unpack_from("<QI", head, 235) if head[25] >= 4 else (0, 0)
    while extended and at + _EVLR_BYTES <= size:
        file.seek(at + 20)
        at, extended = at + _EVLR_BYTES + struct.unpack("<Q", file.read(8))[0], extended - 1
    if not records * _VLR_BYTES <= start <= size or extended or (head[25] >= 4 and at > size):
        raise FileError(f"the file is truncated: its header claims more than its {size} bytes")
    file.seek(0)


def _point_bytes(file: BinaryIO, header: Any, size: int, most: int | None) -> Iterator[Any]:
    count, width = header.point_count, header.point_format.size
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
    start, count, vlr = file.tell(), header.point_count, lazrs.LazVlr(settings)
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
    columns = {name: records[name] for name in (records.dtype.names or ())[3:]}
    for name, bit_fields in bit_fields_of(header.point_format).items():
        byte = columns.pop(name).copy()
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


def _coordinate_system(header: Any) -> tuple[str, bool]:
    """As WKT or "EPSG:N", and whether it is in degrees."""
    records = [*header.vlrs, *(header.evlrs or ())]
    texts = [r.string.strip() for r in records if type(r).__name__ == "WktCoordinateSystemVlr"]
    keys = {key.id: key.value_offset for r in records for key in getattr(r, "geo_keys", ())}
    code = keys.get(3072, keys.get(2048, 0))  # The projected system, or else the geographic one.
    system = next(filter(None, texts), f"EPSG:{code}" if 1024 <= code < 32767 else "")
    geographic = _is_geographic(system) if system else keys.get(1024) == 2
    if geographic and not crs.fits_on_globe(header.mins, header.maxs):
        return "", False  # Some writers state only the datum of a projection.
    return system, geographic


@lru_cache(16)
def _is_geographic(system: str) -> bool:
    with suppress(pyproj.exceptions.CRSError):
        return bool(pyproj.CRS(system).is_geographic)
    return False
