"""The PLY format. Vertices are read; faces and other elements are passed over."""

from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np

from eigenframe.contract import Array, Cloud, FileError
from eigenframe.contract.cloud import NORMAL_FIELDS
from eigenframe.formats import colours, records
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
_PLY_NORMALS = ("nx", "ny", "nz")


@dataclass
class _Element:
    name: str
    count: int
    columns: list[Column] = field(default_factory=list)
    list_items: dict[int, np.dtype[Any]] = field(default_factory=dict)
    """The item type of each column that is the length of a list."""

    @property
    def least_bytes(self) -> int:
        return self.count * sum(column.dtype.itemsize for column in self.columns)


def read_ply(file: BinaryIO) -> Cloud:
    encoding, elements, viewpoint = _read_header(file)
    position = next((i for i, element in enumerate(elements) if element.name == "vertex"), None)
    if position is None:
        raise FileError("the PLY header has no vertex element")
    vertices, before, after = elements[position], elements[:position], elements[position + 1 :]
    if vertices.list_items:
        raise FileError("vertices with a list property are not supported")
    if encoding == "ascii":
        rows = records.text_rows(
            file, sum(element.count for element in elements if element.columns)
        )
        start = sum(element.count for element in before if element.columns)
        fields = records.parse_text(rows[start : start + vertices.count], vertices.columns)
    else:
        for element in before:
            _skip(file, element)
        fields = records.read_binary(file, vertices.columns, vertices.count)
        records.require_bytes(file, sum(e.least_bytes for e in after), "the faces and the like")
    is_mesh = any(element.name in ("face", "tristrips") and element.count for element in elements)
    fields = _renamed(fields, _PLY_NORMALS, NORMAL_FIELDS)
    return Cloud.from_columns(fields, keep_zeros=is_mesh, viewpoint=viewpoint)


def write_ply(file: BinaryIO, cloud: Cloud) -> None:
    fields = _renamed(colours.unpacked(cloud.fields), NORMAL_FIELDS, _PLY_NORMALS)
    columns: dict[str, Array] = {}
    for name, values in records.columns_of(cloud, fields).items():
        stored = values if values.dtype.str[1:] in _NAMES else _as_double(name, values)
        parts = {name: stored}
        if stored.ndim > 1:
            parts = {f"{name}_{index}": part for index, part in enumerate(stored.T)}
        if clash := parts.keys() & columns:
            raise FileError(f"two fields would both be written as {clash.pop()!r}")
        columns.update(parts)
    header = ["ply", "format binary_little_endian 1.0"]
    if cloud.viewpoint is not None:
        header.append("comment viewpoint {:.17g} {:.17g} {:.17g}".format(*cloud.viewpoint))
    header.append(f"element vertex {len(cloud)}")
    header += [
        f"property {_NAMES[values.dtype.str[1:]]} {name}" for name, values in columns.items()
    ]
    records.write_binary(file, [*header, "end_header"], columns)


def _read_header(file: BinaryIO) -> tuple[str, list[_Element], Array | None]:
    lines = records.header_lines(file)
    if next(lines)[0].lower() != "ply":
        raise FileError("this is not a PLY file: its first line is not 'ply'")
    encoding, viewpoint = "", None
    elements: list[_Element] = []
    for words in lines:
        match [word.lower() for word in words]:
            case ["end_header"]:
                break
            case ["format", name, _] if name in _BYTE_ORDERS:
                encoding = name
            case ["comment", "viewpoint", x, y, z] if (x + y + z).strip("0123456789.e+-") == "":
                viewpoint = records.real_numbers([x, y, z], 3, "the viewpoint comment")
            case ["comment" | "obj_info", *_]:
                pass
            case ["element", name, count] if encoding:
                elements.append(_Element(name, records.whole_number(count, f"the {name} count")))
            case ["property", "list", length, item, _] if elements and {length, item} <= set(
                _CODES
            ):
                element, order = elements[-1], _BYTE_ORDERS[encoding]
                element.list_items[len(element.columns)] = np.dtype(_CODES[item])
                element.columns.append(Column(words[-1], np.dtype(order + _CODES[length])))
            case ["property", kind, _, *_] if elements and kind in _CODES:
                dtype = np.dtype(_BYTE_ORDERS[encoding] + _CODES[kind])
                elements[-1].columns.append(Column("_".join(words[2:]), dtype))
            case _:
                raise FileError(f"unexpected line in the PLY header: {' '.join(words)[:80]!r}")
    return encoding, elements, viewpoint


def _skip(file: BinaryIO, element: _Element) -> None:
    records.require_bytes(file, element.least_bytes, f"{element.count} of element {element.name!r}")
    if not element.list_items:
        file.seek(element.least_bytes, 1)
        return
    data, start, at = file.read(), file.tell(), 0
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


def _renamed(
    fields: dict[str, Array], old: tuple[str, ...], new: tuple[str, ...]
) -> dict[str, Array]:
    names = {} if fields.keys() & new else dict(zip(old, new, strict=True))
    return {names.get(name, name): values for name, values in fields.items()}


def _as_double(name: str, values: Array) -> Array:
    if values.size and max(int(values.max()), -int(values.min())) > 2**53:
        raise FileError(f"field {name!r} needs 64-bit integers, which PLY lacks; write PCD instead")
    return values.astype("<f8")
