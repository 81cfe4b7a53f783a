"""What a job computes for each point: normals, or features at several scales."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from eigenframe.batch.files import with_reading
from eigenframe.contract import Array, Cloud, InvalidInput
from eigenframe.contract.analyses.features import FeaturesOptions, is_optimal
from eigenframe.contract.analyses.normals import NormalsOptions
from eigenframe.contract.kinds import is_list
from eigenframe.core.features import features_and_reach
from eigenframe.core.normals import normals_and_reach
from eigenframe.formats.reading import Reading
from eigenframe.formats.results import scale_fields

TileOptions: TypeAlias = NormalsOptions | FeaturesOptions


class Widest(NamedTuple):
    """The largest neighbourhood that the options ask for. With neither part, it is adaptive."""

    k: int | None
    radius: float | None


def options_of(given: Mapping[str, Any]) -> tuple[TileOptions, Reading]:
    """Scales, as a list or as the optimal one, ask for features. Anything else is for normals."""
    k = given.get("k")
    if is_list(k) or is_list(given.get("radius")) or is_optimal(k) or given.get("optimal"):
        return with_reading(FeaturesOptions, given)
    options, reading = with_reading(NormalsOptions, given)
    if options.orient == "consistent":
        raise InvalidInput("consistent signs need the whole cloud at once; use up or viewpoint")
    options.require_fit_for_any_cloud()
    if options.queries is not None:
        raise InvalidInput("tiles writes the files' own points, so it takes no queries")
    if options.window is not None:
        raise InvalidInput("tiles joins its files into one unorganised cloud, which has no window")
    return options, reading


def widest(options: TileOptions) -> Widest:
    if isinstance(options, NormalsOptions):
        return Widest(options.k, options.radius)
    return Widest(options.largest_k or None, max(options.radius) if options.radius else None)


def results_and_reach(cloud: Cloud, options: TileOptions) -> tuple[dict[str, Array], Array]:
    """Arrays with a row for each point, and the squared distance that its search needed."""
    if isinstance(options, FeaturesOptions):
        features, reach = features_and_reach(cloud, options)
        return scale_fields(features, options), reach
    normals, reach = normals_and_reach(cloud, options)
    return {name: getattr(normals, name) for name in ("normals", "status", *options.outputs)}, reach
