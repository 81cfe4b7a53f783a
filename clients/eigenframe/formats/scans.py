"""The scans of one file, each taken from a station of its own, as one cloud."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eigenframe.contract import Array, Cloud
from eigenframe.contract.viewpoints import viewpoint_fields


class Survey:
    """What a file's scans must have in common to be one cloud.

    It needs only their fields' types and their viewpoints, so they may be given with no rows.
    """

    def __init__(self, scans: Sequence[Cloud]) -> None:
        self._is_one_scan = len(scans) == 1
        self.stations = _stations(scans)
        names = dict.fromkeys(name for scan in scans for name in scan.fields)
        # A scan that lacks a field has NaN there.
        self._types = {
            name: np.result_type(*(scan.fields.get(name, np.empty(0)) for scan in scans))
            for name in names
        }

    def fields_of(self, number: int, rows: Cloud) -> dict[str, Array]:
        """Of some `rows` of a scan. The field `scan` numbers them."""
        size = len(rows)
        fields = {
            name: rows.fields[name].astype(kind, copy=False)
            if name in rows.fields
            else np.full(size, np.nan, kind)
            for name, kind in self._types.items()
        }
        return fields | {"scan": np.full(size, number, np.int32)}

    def part(self, number: int, rows: Cloud) -> Cloud:
        """Some `rows` of a scan as a part of the whole, with their station among their fields."""
        if self._is_one_scan:
            return rows
        fields = self.fields_of(number, rows)
        if self.stations is None:
            return replace(rows, fields=fields, viewpoint=None)
        scans = fields["scan"]
        fields |= {name: axis[scans] for name, axis in viewpoint_fields(self.stations).items()}
        return replace(rows, fields=fields, viewpoint=self.stations[scans])


def as_one_cloud(scans: Sequence[Cloud]) -> Cloud:
    if len(scans) < 2:
        return scans[0] if scans else Cloud(np.empty((0, 3)))
    survey = Survey(scans)
    each = [survey.fields_of(number, scan) for number, scan in enumerate(scans)]
    fields = {name: np.concatenate([own[name] for own in each]) for name in each[0]}
    viewpoints = None if survey.stations is None else survey.stations[fields["scan"]]
    points = np.concatenate([scan.points for scan in scans])
    return Cloud(points, fields, viewpoint=viewpoints, crs=scans[0].crs)


def _stations(scans: Sequence[Cloud]) -> Array | None:
    """(scans, 3) where each was taken, if their poses tell.

    One scan may have no shift, as the reference for the others. Several that have none, or all
    with the same, were moved into place before they were stored.
    """
    stations = np.array([np.zeros(3) if s.viewpoint is None else s.viewpoint for s in scans])
    unmoved = sum(scan.viewpoint is None for scan in scans)
    return stations if unmoved <= 1 and np.ptp(stations, axis=0).any() else None
