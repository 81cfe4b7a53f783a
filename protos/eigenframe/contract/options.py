"""What every analysis's options have in common. A field owns its default, its kind and its help."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any, ClassVar, NamedTuple, TypeVar, cast

from eigenframe.contract.arrays import Array
from eigenframe.contract.cloud import Cloud
from eigenframe.contract.errors import InvalidInput
from eigenframe.contract.kinds import (
    Choice,
    Direction,
    Kind,
    Points,
    Position,
    Share,
    Switch,
    Viewpoints,
    check_choice,
)
from eigenframe.contract.results import CloudResult

Same = TypeVar("Same", bound="Options")
Viewed = TypeVar("Viewed", bound="ViewpointOptions")


class Option(NamedTuple):
    default: Any
    kind: Kind
    help: str | None
    """None for a field that callers fill by way of another, and that only the wire shows."""


def option(default: Any, kind: Kind, help: str | None) -> Any:
    """A field of an `Options` class. It may be None only if that is its default."""
    return field(default=default, metadata={"option": Option(default, kind, help)})


@dataclass(frozen=True, eq=False, kw_only=True)
class Options:
    """The constructor takes every form that a caller may give, and checks it for all back ends."""

    name: ClassVar[str]
    """Of the analysis, and so of its method, command, core module, call and messages."""
    result: ClassVar[type[CloudResult]]

    keep_zeros: bool | None = option(None, Switch(), "treat repeated (0, 0, 0) as real points")
    keep_withheld: bool | None = option(None, Switch(), "use the points that are marked withheld")

    def __post_init__(self) -> None:
        for name, declared in self.declared().items():
            if (value := getattr(self, name)) is not declared.default:
                self._set(name, declared.kind.coerce(name, value))

    @classmethod
    def declared(cls) -> Mapping[str, Option]:
        return _declared(cast(Hashable, cls))

    @classmethod
    def of(cls: type[Same], given: Mapping[str, Any]) -> Same:
        """From a dictionary, whose keys no signature has checked."""
        for name in given:
            check_choice(f"each option of {cls.name}", name, list(cls.declared()))
        return cls(**given)

    def applied_to(self, cloud: Cloud) -> Cloud:
        """The cloud, with these options' rules for missing points in place of its own."""
        if self.keep_zeros not in (None, cloud.keep_zeros):
            cloud = replace(cloud, keep_zeros=bool(self.keep_zeros))
        if self.keep_withheld not in (None, cloud.keep_withheld):
            cloud = replace(cloud, keep_withheld=bool(self.keep_withheld))
        return cloud

    def for_cloud(self: Same, cloud: Cloud) -> Same:
        """Options that need nothing of the cloud but `cloud.for_analysis().points`."""
        return self.with_z_scaled(cloud.z_scale)

    def with_z_scaled(self: Same, z_scale: float) -> Same:
        """Positions are given in the cloud's coordinates, so their z is scaled with the cloud's."""
        if z_scale == 1:
            return self
        positions = self._given(Position) | self._given(Points)
        scaled: dict[str, Any] = {name: p * (1.0, 1.0, z_scale) for name, p in positions.items()}
        return replace(self, **scaled)

    def require_fit_for_any_cloud(self) -> None:
        """Raises InvalidInput if these options could serve only one cloud."""

    def has_positions(self) -> bool:
        return bool(self._given(Position) or self._given(Points))

    def following(self: Same, result: Any) -> Same:
        """The options for the frame after the one that gave `result`."""
        return self

    def fields_of(self, cloud: Cloud) -> dict[str, Array]:
        """The cloud's fields that the analysis reads, which each frame must bring with it."""
        return {}

    def further_points(self) -> int:
        """Those that the options bring, beside the cloud's."""
        return sum(map(len, self._given(Points).values()))

    def searched_neighbours(self, points: int) -> int:
        """The k that the caller has chosen for a search among so many points, or 0."""
        return 0

    def _given(self, kind: type) -> dict[str, Array]:
        names = (name for name, o in self.declared().items() if isinstance(o.kind, kind))
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)


@cache
def _declared(options: Any) -> dict[str, Option]:
    return {declared.name: declared.metadata["option"] for declared in fields(options)}


ORIENT_RULES = ("auto", "viewpoint", "up", "consistent", "none")
BOXES = ("pca", "upright", "lshape", "faces", "tight")
STANDING_BOXES = ("upright", "lshape")
GUESSED_SIGNS = (
    "The signs of the normals are a guess. To state them, give the sensor's position "
    "(--viewpoint X Y Z) or the direction that they should face (--up X Y Z)"
)


@dataclass(frozen=True, eq=False, kw_only=True)
class ViewpointOptions(Options):
    """For an analysis that takes a viewpoint: one, or one for each point."""

    viewpoint: Array | None = option(None, Viewpoints(), "the point that normals face")

    @property
    def has_many_viewpoints(self) -> bool:
        return self.viewpoint is not None and self.viewpoint.ndim == 2

    def applied_to(self, cloud: Cloud) -> Cloud:
        """Viewpoints for each point become the cloud's, and travel as a part of it."""
        cloud = super().applied_to(cloud)
        if self.has_many_viewpoints:
            return replace(cloud, viewpoint=self.viewpoint, scan_sizes=None)
        return cloud

    def for_cloud(self: Viewed, cloud: Cloud) -> Viewed:
        rest = replace(self, viewpoint=None) if self.has_many_viewpoints else self
        return rest.with_z_scaled(cloud.z_scale)

    def require_fit_for_any_cloud(self) -> None:
        if self.has_many_viewpoints:
            raise InvalidInput(
                "viewpoint must have shape (3,) here, since it serves many clouds; give each "
                "cloud its own, as Cloud(points, viewpoint=...) or as fields vp_x, vp_y and vp_z"
            )


@dataclass(frozen=True, eq=False, kw_only=True)
class OrientOptions(ViewpointOptions):
    """For an analysis that gives normals."""

    orient: str = option("auto", Choice(ORIENT_RULES), "the rule for the normals' signs")
    up: Array | None = option(None, Direction(), "the direction that normals face")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("viewpoint", "up"):
            if getattr(self, name) is not None and self.orient not in ("auto", "consistent", name):
                raise InvalidInput(f"{name} has no effect with orient={self.orient!r}")
        if self.up is not None and self.viewpoint is not None:
            raise InvalidInput("give viewpoint or up, not both")


@dataclass(frozen=True, eq=False, kw_only=True)
class BoxOptions(Options):
    """For an analysis that gives poses."""

    box: str = option("pca", Choice(BOXES), "the kind of box")
    up: Array | None = option(None, Direction(), "the vertical of an upright or lshape box, or +z")
    trim: float = option(
        0.0,
        Share(below=0.5),
        "the share of the points that the box leaves out at each end of each axis",
    )
    ddof: int = option(1, Choice((0, 1)), "variances are divided by the count less this")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.up is not None and self.box not in STANDING_BOXES:
            raise InvalidInput(f"up has no effect with box={self.box!r}")
