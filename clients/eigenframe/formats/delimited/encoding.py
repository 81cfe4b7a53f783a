"""The bytes of a text file, as UTF-8."""

from __future__ import annotations

import codecs
import logging
from io import BytesIO
from typing import TYPE_CHECKING

from eigenframe.contract import FileError, needs_extra

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

_log = logging.getLogger(__name__)
_SPREADSHEETS = ["utf_16", "cp1252", "cp1251", "gbk", "cp932", "cp949", "cp950", "cp1250"]
"""What Excel writes, the commonest first. Among all encodings, a short file is misjudged."""
_FEWEST_SAMPLE_BYTES = 512
_SHOWN_CHARACTERS = 16
_ZIP = b"PK\3\4"


def as_utf8(data: bytes, encoding: str | None) -> bytes:
    if data.startswith(_ZIP):
        raise FileError("this is a workbook or an archive, not text; save it as CSV")
    if encoding is None and data.isascii():
        return data
    try:
        return data.decode(encoding or _encoding_of(data)).encode().removeprefix(codecs.BOM_UTF8)
    except (UnicodeError, LookupError) as error:
        raise FileError(
            f"the text cannot be decoded ({error}); name its encoding with --encoding"
        ) from None


def _encoding_of(data: bytes) -> str:
    with needs_extra("formats", "Detecting the encoding of text"):
        from charset_normalizer import from_bytes

    # Rows of numbers are not prose, so no amount of oddness rules an encoding out.
    matches = from_bytes(_sample(data), cp_isolation=["utf_8", *_SPREADSHEETS], threshold=1.0)
    if not matches or any("utf_8" in match.could_be_from_charset for match in matches):
        return "utf_8"
    least_odd = min(match.chaos for match in matches)
    tied = sorted((match for match in matches if match.chaos == least_odd), key=_preference)
    best = _name(tied[0])
    advice = _choices(tied) if len(tied) > 1 else "--encoding"
    _log.info("The text is read as %s; if names look wrong, give %s", best, advice)
    return best


def _sample(data: bytes) -> bytes:
    """The lines that are not ASCII, repeated: the library passes a few characters unjudged."""
    if b"\0" in data:  # The lines of UTF-16 do not end at a byte.
        return data
    lines = b"".join(line for line in BytesIO(data) if not line.isascii())
    return lines * (_FEWEST_SAMPLE_BYTES // len(lines) + 1)


def _name(match: CharsetMatch) -> str:
    """The commonest of the encodings that give this same text."""
    return next(name for name in _SPREADSHEETS if name in match.could_be_from_charset)


def _preference(match: CharsetMatch) -> tuple[bool, float, int]:
    """Most Western files tie with another reading, so to ask at every tie would refuse them.

    Among the rest, bytes seldom pair up into characters by chance.
    """
    name = _name(match)
    return name != "cp1252", -match.multi_byte_usage, _SPREADSHEETS.index(name)


def _choices(matches: list[CharsetMatch]) -> str:
    """The option for each reading but the first, with its text where the two part."""
    chosen, *others = (str(match)[:_FEWEST_SAMPLE_BYTES] for match in matches)
    choices = []
    for match, text in zip(matches[1:], others, strict=True):
        places = (i for i, (a, b) in enumerate(zip(chosen, text, strict=False)) if a != b)
        start = max(next(places, 0) - _SHOWN_CHARACTERS // 2, 0)
        choices.append(f"--encoding {_name(match)} for {text[start : start + _SHOWN_CHARACTERS]!r}")
    return ", or ".join(choices)
