"""Per-point results as the fields of a cloud."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from eigenframe.contract import Array, CloudResult, Status
from eigenframe.contract.analyses.features import Features, FeaturesOptions
from eigenframe.contract.analyses.normals import OUTPUTS
from eigenframe.contract.cloud import NORMAL_FIELDS

_STATUS = "normal_status"
_SCALE_STATUS = "feature_status"
_AT_A_SCALE = re.compile(
    rf"({'|'.join([_SCALE_STATUS, *Features.declared()])})_(k\d+|r\d[\dpem]*|optimal)(_\d)?"
)
_OTHER_SPELLINGS = {"nx": "normalx", "ny": "normaly", "nz": "normalz", "eigenvalue": "eigenvalues"}


def arrays_of(result: CloudResult) -> dict[str, Array]:
    """Those with a row for each point or voxel."""
    arrays = {name: getattr(result, name) for name in result.declared()}
    return {name: values for name, values in arrays.items() if values is not None}


def result_fields(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Any normals, then their status, then the other results, under their names in a cloud."""
    rest = {
        name: values.reshape(-1, 9) if values.ndim > 2 else values
        for name, values in arrays.items()
    }
    if "normals" not in rest:
        return rest
    normals, status = rest.pop("normals"), rest.pop("status")
    return {**dict(zip(NORMAL_FIELDS, normals.T, strict=True)), _STATUS: status, **rest}


def with_results(fields: Mapping[str, Array], arrays: Mapping[str, Array]) -> dict[str, Array]:
    """A cloud's fields with new results in place of every earlier one.

    Earlier results are known by their names, and by standing after `normal_status`. A field
    before it that merely shares a name, such as a sonar's own uncertainty, is the user's.
    """
    added = result_fields(arrays)
    names = list(fields)
    if _STATUS in names:
        earlier = names[names.index(_STATUS) :]
    else:  # A program that has spelled it another way may have changed the order too.
        earlier = names if _among(names, [_STATUS]) else []
    replaced = _among(names, added) | _among(earlier, OUTPUTS)
    return {name: fields[name] for name in names if name not in replaced} | added


def scale_fields(result: Features, options: FeaturesOptions) -> dict[str, Array]:
    """A field for each result at each scale, as `planarity_k20`, with the scale's status first."""
    arrays = arrays_of(result)
    arrays = {_SCALE_STATUS: arrays.pop("status"), **arrays}
    if not (options.optimal or options.radius):  # The count is in the field's name.
        del arrays["neighbour_count"]
    return {
        f"{name}_{scale}": values[:, column]
        for column, scale in enumerate(result.scales)
        for name, values in arrays.items()
    }


def with_features(fields: Mapping[str, Array], added: Mapping[str, Array]) -> dict[str, Array]:
    """As `with_results`, for `scale_fields`. Earlier ones stand after a scale's status."""
    names = list(fields)
    first = next((i for i, name in enumerate(names) if _scale_of_status(name)), len(names))
    earlier = set(filter(_AT_A_SCALE.fullmatch, names[first:]))
    return {n: fields[n] for n in names if n not in earlier and n not in added} | dict(added)


def _scale_of_status(name: str) -> str | None:
    match = _AT_A_SCALE.fullmatch(name)
    return match[2] if match and match[1] == _SCALE_STATUS else None


def is_status(name: str) -> bool:
    """Of a result's arrays, or of `scale_fields`."""
    return name == "status" or _scale_of_status(name) is not None


class StatusCounts(dict[str, Array]):
    """How many points have each `Status`, by the scale's name. That of normals is empty."""

    @classmethod
    def among(cls, arrays: Mapping[str, Array]) -> "StatusCounts":
        return cls(
            (_scale_of_status(name) or "", np.bincount(values, minlength=len(Status)))
            for name, values in arrays.items()
            if is_status(name)
        )

    def add(self, other: "StatusCounts") -> None:
        self.update({scale: self.get(scale, 0) + counts for scale, counts in other.items()})

    def described(self) -> str:
        size = max(counts.sum() for counts in self.values())
        each = (
            f"{_listed(counts)} at {scale}" if scale else _listed(counts)
            for scale, counts in self.items()
        )
        return f"{size:,} points: {'; '.join(each)}" if size else "0 points"


def _listed(counts: Array) -> str:
    return ", ".join(
        f"{counts[s]:,} {s.name.lower().replace('_', ' ')}" for s in Status if counts[s]
    )


def _among(names: Iterable[str], results: Iterable[str]) -> set[str]:
    """Those that are one of the results, or a part of one, as any format spells it."""
    spellings = {name.replace("_", "") for name in results}
    return {name for name in names if _spelling(name) in spellings}


def _spelling(name: str) -> str:
    """Only results of several values are written in numbered parts."""
    plain = name.replace("_", "").lower()
    if part := re.fullmatch(r"(eigenvalues?|direction|(?:gicp)?covariances)\d", plain):
        plain = part[1]
    return _OTHER_SPELLINGS.get(plain, plain)
