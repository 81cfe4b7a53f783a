"""How numbers are spelled in cells."""

import re
from collections.abc import Iterable

from eigenframe.contract import FileError

MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "--", "."])

COMMENT = re.compile(r"\s*(//|#(?!N/A|[A-Z/0]+[!?]))")
"""Starts a line. #DIV/0! and its kin are a spreadsheet's errors, and so cells."""

_DECORATION = re.compile(r"[%$€£¥]")
_GROUP_MARK = {".": ",", ",": "."}
_PLAIN = {point: re.compile(rf"-?\d+(?:[{point}]\d+)?", re.ASCII) for point in _GROUP_MARK}
_SPELLING = {
    point: re.compile(
        rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{group}' \u2019\u00a0\u202f]\d{{3}})+|\d+)"
        rf"(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][-+]?\d+)?",
        re.ASCII,
    )
    for point, group in _GROUP_MARK.items()
}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def number_in(cell: str, point: str) -> float | None:
    """The cell's value with `point` as the decimal mark, or None if it is not such a number."""
    if _PLAIN[point].fullmatch(cell):
        return float(cell.replace(",", "."))
    text = _DECORATION.sub("", cell).strip().replace("\u2212", "-")
    if text.startswith("(") and text.endswith(")"):  # An accountant's negative.
        text = "-" + text[1:-1].strip()
    elif text.endswith("-") and text[0].isdecimal():
        text = "-" + text[:-1]
    if text.lower().lstrip("+-") in ("inf", "infinity"):
        return float(text[:1] + "inf" if text[0] in "+-" else "inf")
    if not _SPELLING[point].fullmatch(text):
        return None
    return float(re.sub(rf"[^-+\deE{point}]", "", text).replace(",", "."))


def is_number(cell: str) -> bool:
    return number_in(cell, ".") is not None or number_in(cell, ",") is not None


def decimal_mark(cells: Iterable[str], separator: str, grouped: bool) -> str:
    """The mark that the cells show. If "1,234" could be either and none tells, refuse to guess."""
    votes, doubtful, has_whole_numbers = {".": 0, ",": 0}, None, False
    for cell in cells:
        with_point, with_comma = number_in(cell, "."), number_in(cell, ",")
        if (with_point is None) != (with_comma is None):
            votes["." if with_comma is None else ","] += 1
        elif with_point != with_comma:
            doubtful = doubtful if doubtful and "," in doubtful else cell.strip()
        elif with_point is not None:
            has_whole_numbers = True
    if any(votes.values()):
        return max(votes, key=lambda mark: votes[mark])
    if doubtful and not grouped:
        return "," if "," in doubtful else "."
    # Semicolons come from countries where "1.234", among whole numbers, is over a thousand.
    if doubtful and ("," in doubtful or (separator == ";" and has_whole_numbers)):
        raise FileError(
            f"{doubtful!r} could have a decimal mark or a thousands separator; "
            "say which mark is the decimal one with --decimal . or --decimal ,"
        )
    return "."
