"""Which columns of a text cloud are x, y and z, and what their names say of their units."""

import re
from collections import defaultdict

import numpy as np

from eigenframe.contract import Array, FileError
from eigenframe.contract.columns import unique_names
from eigenframe.formats.delimited.identifiers import is_zero_padded
from eigenframe.formats.delimited.layout import Layout
from eigenframe.formats.delimited.names import find_columns

_UNIT = re.compile(r"\s*[(\[](.*)[)\]]$|[ _](m|mm|cm|km|ft|feet|deg|degrees|dd)$")
_METRES = {
    r"m|met(er|re)s?": 1.0, "mm": 0.001, "cm": 0.01, "km": 1000.0,
    r"(us|int\w*)?[ _-]?(survey )?(ft|f(oo|ee)t)[ _-]?(us)?": 0.3048,
}  # fmt: skip
_DEGREES = re.compile(r"°|deg|degrees|dd")
# Where a file has several of a coordinate's names, the earliest here counts.
_EAST = "easting|eastings|x|east|utm[ _]?[ex]|rechtswert|rechts|ostwert|ost|este|est|e"
_NORTH = "northing|northings|y|north|utm[ _]?[ny]|hochwert|hoch|nordwert|nord|norte|n"
_UP = "z|elevation|elev|altitude|alt|rl|höhe|hoehe|cota|quota|height|altura|h|up|level|depth"
_TITLE_WORDS = {"of", "the", "for", "from", "by", "cloud", "scan", "export", "survey", "data"}
_LONGITUDE = r"(.*[ _.]|decimal|gps)?(lon|long|lng|longitude|longitud|längengrad|经度)([ _.].*)?"
_LATITUDE = r"(.*[ _.]|decimal|gps)?(lat|latitude|latitud|breitengrad|纬度)([ _.].*)?"
_NAMED_AXES = (("x", "y", "z"), (_EAST, _NORTH, _UP))
_NUMBERED = re.compile(r"(pos|position|point|points|coord|p)[ _.:]?(\d)")
_OTHER_VECTORS = re.compile(r"n|v|a|.*(norm|vel|acc|gyr|mag|sigma|std|err|dir).*")
_ADVICE = "say which columns are x, y and z with the columns option"
_FEWEST_NUMBERED_ROWS = 5


def find(layout: Layout, stated: str | None) -> list[int]:
    """`stated` names or numbers them, as "2,3,4"."""
    if stated is not None:
        chosen = find_columns(stated.split(","), unique_names(layout.names, layout.width))
        if len(chosen) != 3:
            raise FileError(f"the columns option must name x, y and z, as 2,3,4; got {stated!r}")
        return chosen
    names = [_name_and_unit(name)[0] for name in layout.names or ()]
    if named := _by_names(names):
        return named
    # R and pandas give no name to the numbers of their rows.
    numeric = [i for i in layout.numeric if i or not names or names[0]]
    if len(numeric) < 3:
        raise FileError(f"a point needs x, y and z, but {len(numeric)} columns hold numbers")
    is_title = layout.separator == " " and bool(_TITLE_WORDS.intersection(names))
    if not names or (len(numeric) == 3 and (is_title or _only_count([names[i] for i in numeric]))):
        return numeric[:3]
    if _matches(_LONGITUDE, names) and _matches(_LATITUDE, names):
        horizontal = [_matches(_LONGITUDE, names)[0], _matches(_LATITUDE, names)[0]]
        return [*horizontal, next(i for i in numeric if i not in horizontal)]
    if (east := _matches(_EAST, names)) and (north := _matches(_NORTH, names)):
        raise FileError(
            f"it names x and y, but no column is named z or height; if one holds z, {_ADVICE} "
            f"(--columns {east[0] + 1},{north[0] + 1},COLUMN)"
        )
    example = ",".join(str(i + 1) for i in numeric[:3])
    raise FileError(
        f"the names {(layout.names or [])[:20]} do not tell all of x, y and z; {_ADVICE} "
        f"(--columns {example}, if that is their order)"
    )


def are_degrees(layout: Layout, axes: list[int]) -> bool:
    for name, unit in (_described(layout, column) for column in axes[:2]):
        is_angle = re.fullmatch(f"{_LONGITUDE}|{_LATITUDE}", name) and not _metres_in(unit)
        if is_angle or _DEGREES.fullmatch(unit):
            return True
    return False


def z_scale(layout: Layout, axes: list[int]) -> float:
    """From names such as "Easting (m)" and "Elevation (ft)", or from a row of units."""
    across, _, up = (_metres_in(_described(layout, column)[1]) for column in axes)
    return up / across if across and up else 1.0


def refuse_point_numbers(layout: Layout, columns: list[Array]) -> None:
    """Surveyors' files start with a point's name, and then give its northing or its easting."""
    first, second, *_ = layout.numeric
    if first > 0 and len(set(columns[first - 1][:100])) > 1:
        start = first
    elif _may_be_point_numbers(layout, columns[first][:1000], columns[second][:1000]):
        start = second
    else:
        return
    raise FileError(
        f"there is no header, and column {start} looks like the points' numbers or names; "
        f"{_ADVICE} (--columns {start + 1},{start + 2},{start + 3} if easting comes next, or "
        f"--columns {start + 2},{start + 1},{start + 3} if northing does)"
    )


def _may_be_point_numbers(layout: Layout, first: Array, second: Array) -> bool:
    """They are whole and seldom repeat, unlike the x of a grid. And x and y are written alike."""
    spelled_whole = all(cell.isdecimal() for cell in layout.numeric_cells()[0])
    if not np.isfinite(first).all() or (first % 1).any() or 2 * len(np.unique(first)) <= len(first):
        return False
    has_fourth = len(layout.numeric) > 3
    is_padded = [any(map(is_zero_padded, cells)) for cells in layout.numeric_cells()[:2]]
    if has_fourth and is_padded == [True, False]:
        return True
    is_long = len(first) >= _FEWEST_NUMBERED_ROWS
    if (second[np.isfinite(second)] % 1).any():
        return is_long or (has_fourth and spelled_whole)
    return has_fourth and is_long and bool(np.median(np.diff(first)) == 1)


def _described(layout: Layout, column: int) -> tuple[str, str]:
    """Its name and its unit, either of which may be empty."""
    name, unit = _name_and_unit(layout.names[column] if layout.names else "")
    return name, unit or (layout.units[column].strip("()[]").casefold() if layout.units else "")


def _metres_in(unit: str) -> float | None:
    return next((size for pattern, size in _METRES.items() if re.fullmatch(pattern, unit)), None)


def _name_and_unit(text: str) -> tuple[str, str]:
    text = text.strip().casefold()
    unit = _UNIT.search(text)
    return (text[: unit.start()], unit[1] or unit[2] or "") if unit else (text, "")


def _matches(pattern: str, names: list[str]) -> list[int]:
    return [i for i, name in enumerate(names) if re.fullmatch(pattern, name)]


def _best_matches(choices: str, names: list[str]) -> list[int]:
    return [column for pattern in choices.split("|") for column in _matches(pattern, names)]


def _by_names(names: list[str]) -> list[int] | None:
    for patterns in _NAMED_AXES:
        if all(matches := [_best_matches(choices, names) for choices in patterns]):
            return [columns[0] for columns in matches]
    if len(vectors := _vectors(names)) == 1:
        return vectors[0]
    matches = [_matches(_LONGITUDE, names), _matches(_LATITUDE, names), _best_matches(_UP, names)]
    return [columns[0] for columns in matches] if all(matches) else None


def _vectors(names: list[str]) -> list[list[int]]:
    """Three names that differ only in x, y and z, as pos_x does, or like Points:0 to Points:2."""
    groups: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for column, name in enumerate(names):
        if (numbered := _NUMBERED.fullmatch(name)) and numbered[2] in "012":
            groups[numbered[1], ""]["xyz"[int(numbered[2])]] = column
        for letter in re.finditer("[xyz]", name):
            groups[name[: letter.start()], name[letter.end() :]][letter[0]] = column
    vectors = {"".join(rest).strip(" _.:"): axes for rest, axes in groups.items() if len(axes) == 3}
    positions = [axes for stem, axes in vectors.items() if re.search("pos|point|coord|^p$", stem)]
    others = [axes for stem, axes in vectors.items() if not _OTHER_VECTORS.fullmatch(stem)]
    return [[axes[letter] for letter in "xyz"] for axes in positions or others]


def _only_count(names: list[str]) -> bool:
    """As V1, V2, V3 and a, b, c do. They say nothing against the usual order."""
    stems = {name[:-1] for name in names}
    ends = "".join(name[-1:] for name in names)
    return len(stems) == 1 and ends in ("012", "123", "abc")
