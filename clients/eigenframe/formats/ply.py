"""The PLY format. Vertices are read; faces and other elements are passed over."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, BinaryIO

import numpy as np

from eigenframe.contract import Array, Cloud, FileError
from eigenframe.contract.cloud import NORMAL_FIELDS
from eigenframe.formats import colours, comments, fields, records
from eigenframe.formats.files import require_bytes
from eigenframe.formats.records import Column

_NAMES = {
    "i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort",
    "i4": "int", "u4": "uint", "f4": "float", "f8": "double",
}  # fmt: skip
_CODES = {
    **{name: code for code, name in _NAMES.items()},
    **{np.dtype(code).name: code for code in (*_NAMES, "i8", "u8", "f2")},
    "bool": "u1",
}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_NORMAL_NAMES = dict(zip(("nx", "ny", "nz"), NORMAL_FIELDS, strict=True))


@dataclass
class _Element:
    name: str
    count: int
    columns: list[Column] = field(default_factory=list)
    list_items: dict[int, np.dtype[Any]] = field(default_factory=dict)
    """The item type of each column that is the length of a list."""

    @property
    def least_bytes(self) -> int:
        return self.count * sum(column.dtype.itemsize * column.values for column in self.columns)


def read_ply(file: BinaryIO, most: int | None = None) -> Iterator[Cloud]:
    encoding, elements, details = _read_header(file)
    position = next((i for i, element in enumerate(elements) if element.name == "vertex"), None)
    if position is None:
        raise FileError("the PLY header has no vertex element")
    vertices, before, after = elements[position], elements[:position], elements[position + 1 :]
    lengths: dict[str, int] = {}
    if encoding != "ascii":
        for element in before:
            _skip(file, element)
    if vertices.list_items:
        ahead = sum(element.count for element in before if element.columns)
        vertices, lengths = _with_fixed_lists(
            file, vertices, ahead if encoding == "ascii" else None
        )
    parts: Iterable[dict[str, Array]]
    if encoding == "ascii" and most and vertices.count > most:
        skipped = sum(element.count for element in before if element.columns)
        parts = records.read_text_parts(
            file, vertices.columns, vertices.count, most, skipped, ends_file=not after
        )
    elif encoding == "ascii":
        parts = [_read_ascii(file, before, vertices, after)]
    else:
        needed = sum(element.least_bytes for element in (vertices, *after))
        require_bytes(file, needed, f"the header's {vertices.count} points and what follows them")
        parts = records.read_binary(file, vertices.columns, vertices.count, most)
    is_mesh = any(element.name in ("face", "tristrips") and element.count for element in elements)
    for part in parts:
        if any((part.pop(name) != length).any() for name, length in lengths.items()):
            raise FileError(
                "a list property of the vertices varies in length; only fixed ones are read"
            )
        columns = fields.renamed(part, _NORMAL_NAMES)
        yield Cloud.from_columns(columns, keep_zeros=is_mesh, **details)


def write_ply(file: BinaryIO, parts: Iterable[Cloud], count: int) -> None:
    records.write(
        file, parts, _written_columns, partial(_written_header, count), records.write_packed
    )


def _written_columns(cloud: Cloud) -> dict[str, Array]:
    named = fields.renamed(
        colours.unpacked(fields.storable(cloud.fields)), fields.inverted(_NORMAL_NAMES)
    )
    return {
        name: values if values.dtype.str[1:] in _NAMES else _as_double(name, values)
        for name, values in fields.flattened(fields.with_coordinates(cloud, named)).items()
    }


def _written_header(count: int, first: Cloud, columns: Mapping[str, Array]) -> list[str]:
    remarks = comments.of_system(first) + comments.of_frame(first)
    remarks += comments.of_viewpoint(first)
    return [
        "ply",
        "format binary_little_endian 1.0",
        *(f"comment {remark}" for remark in remarks),
        f"element vertex {count}",
        *(f"property {_NAMES[values.dtype.str[1:]]} {name}" for name, values in columns.items()),
        "end_header",
    ]


def _with_fixed_lists(
    file: BinaryIO, vertices: _Element, rows_ahead: int | None
) -> tuple[_Element, dict[str, int]]:
    """PCL writes a field of several values as a list, which is as long in every vertex.

    Returns the vertices with a column for each list's length and one for its items, and the
    lengths in the first vertex. `rows_ahead` is None for binary data.
    """
    start = file.tell()
    columns = []
    lengths = {}
    if rows_ahead is not None:
        words = next(islice(filter(bytes.strip, file), rows_ahead, None), b"").split()
    for index, column in enumerate(vertices.columns):
        if index not in vertices.list_items:
            columns.append(column)
            continue
        if not vertices.count:
            length = 0
        elif rows_ahead is None:
            file.seek(start + _Element("", 1, columns).least_bytes)
            require_bytes(file, column.dtype.itemsize, "the first vertex's lists")
            length = int(np.frombuffer(file.read(column.dtype.itemsize), column.dtype)[0])
        else:
            word = b"".join(words[sum(c.values for c in columns) :][:1]).decode(errors="replace")
            length = records.whole_number(word, f"the length of list {column.name!r}")
        length_name = f"length {index}"  # No property's name has a space.
        lengths[length_name] = length
        columns.append(column._replace(name=length_name))
        if length > 0:
            columns.append(Column(column.name, vertices.list_items[index], length))
    file.seek(start)
    return _Element(vertices.name, vertices.count, columns), lengths


def _read_ascii(
    file: BinaryIO, before: list[_Element], vertices: _Element, after: list[_Element]
) -> dict[str, Array]:
    text, lines_before = records.text_after_header(file)
    ahead, behind = (sum(e.count for e in group if e.columns) for group in (before, after))
    if ahead or behind:
        rows = list(filter(bytes.strip, text.splitlines()))
        rows = [row for row in rows if row[:1] != b"#"] if b"#" in text else rows
        records.check_row_count(len(rows), ahead + vertices.count + behind)
        text = b"\n".join(rows[ahead : ahead + vertices.count])
    return records.parse_text(text, vertices.columns, vertices.count, lines_before + ahead)


def _read_header(file: BinaryIO) -> tuple[str, list[_Element], dict[str, Any]]:
    lines = records.header_lines(file)
    if next(lines)[0].lower() != "ply":
        raise FileError("this is not a PLY file: its first line is not 'ply'")
    encoding = ""
    elements: list[_Element] = []
    remarks = []
    for words in lines:
        match [word.lower() for word in words]:
            case ["end_header"]:
                break
            case ["format", name, _] if name in _BYTE_ORDERS:
                encoding = name
            case ["comment" | "obj_info", *_]:
                remarks.append(" ".join(words[1:]))
            case ["element", name, count] if encoding:
                elements.append(_Element(name, records.whole_number(count, f"the {name} count")))
            case ["property", "list", length, item, _] if elements and {length, item} <= set(
                _CODES
            ):
                element = elements[-1]
                order = _BYTE_ORDERS[encoding]
                element.list_items[len(element.columns)] = np.dtype(order + _CODES[item])
                element.columns.append(Column(words[-1], np.dtype(order + _CODES[length])))
            case ["property", kind, _, *_] if elements and kind in _CODES:
                dtype = np.dtype(_BYTE_ORDERS[encoding] + _CODES[kind])
                elements[-1].columns.append(Column("_".join(words[2:]), dtype))
            case _:
                raise FileError(f"unexpected line in the PLY header: {' '.join(words)[:80]!r}")
    return encoding, elements, comments.details_in(remarks)


def _skip(file: BinaryIO, element: _Element) -> None:
    require_bytes(file, element.least_bytes, f"{element.count} of element {element.name!r}")
    if not element.list_items:
        file.seek(element.least_bytes, 1)
        return
    data = file.read()
    start = file.tell()
    at = 0
    for _ in range(element.count):
        for index, (_, dtype, _) in enumerate(element.columns):
            at += dtype.itemsize
            if index in element.list_items:
                length = data[at - dtype.itemsize : at]
                items = int.from_bytes(length, "big" if dtype.str[0] == ">" else "little")
                at += items * element.list_items[index].itemsize
        if at > len(data):
            raise FileError(f"the file is truncated inside element {element.name!r}")
    file.seek(start - len(data) + at)


def _as_double(name: str, values: Array) -> Array:
    if values.size and max(int(values.max()), -int(values.min())) > 2**53:
        raise FileError(f"field {name!r} needs 64-bit integers, which PLY lacks; write PCD instead")
    return values.astype("<f8")
