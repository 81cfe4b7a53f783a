"""PCD packs a colour into one field; PLY has a byte for each channel."""

from collections.abc import Mapping

import numpy as np

from eigenframe.contract import Array

_SHIFTS = {"red": 16, "green": 8, "blue": 0, "alpha": 24}


def packed(fields: Mapping[str, Array]) -> dict[str, Array]:
    result = dict(fields)
    channels = [name for name in _SHIFTS if name in fields and fields[name].dtype == np.uint8]
    if channels[:3] == ["red", "green", "blue"] and not {"rgb", "rgba"} & fields.keys():
        word = np.bitwise_or.reduce(
            [result.pop(c).astype(np.uint32) << _SHIFTS[c] for c in channels]
        )
        result.update({"rgba": word} if "alpha" in channels else {"rgb": word.view(np.float32)})
    return result


def unpacked(fields: Mapping[str, Array]) -> dict[str, Array]:
    result = dict(fields)
    for name in ("rgb", "rgba"):
        values = result.get(name)
        if values is None or values.ndim > 1 or values.itemsize != 4 or _SHIFTS.keys() & result:
            continue
        word = result.pop(name).astype(values.dtype.newbyteorder("=")).view(np.uint32)
        for channel in list(_SHIFTS)[: len(name)]:
            result[channel] = (word >> _SHIFTS[channel]).astype(np.uint8)
    return result
