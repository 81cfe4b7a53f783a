"""The files that `eigenframe fit` writes: tables of samples and variables, plots and the model."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigenframe.cli import shared
from eigenframe.client import Client, InvalidInput, Limits, Model, Projection
from eigenframe.contract import Array
from eigenframe.formats import save_model
from eigenframe.formats.files import blaming
from eigenframe.formats.tables import Table, as_text, write_table

Columns = list[tuple[str, Array]]

_LOADING_PANELS = 4


@dataclass
class Outputs:
    """Each result is computed once, and only if some output needs it."""

    client: Client
    model: Model
    table: Table
    missing: str
    arguments: Namespace

    def write(self) -> None:
        """Whatever may be refused is worked out before the first file is written."""
        asked = self.arguments
        makers = {
            asked.scores: self.scores,
            asked.loadings: self.loadings,
            asked.reconstruct: self.reconstruction,
            asked.contributions: self.contributions,
        }
        tables = {path: make() for path, make in makers.items() if path}
        if asked.model:  # It must suit the table, even if only the model is printed.
            _ = self.projection
        self._draw()
        for path, columns in tables.items():
            write_table(path, columns)
        if asked.save_model:
            save_model(asked.save_model, self.model)
        if asked.model and not (asked.scores or asked.json):
            print(as_text(self.scores(), ","), end="")

    @cached_property
    def projection(self) -> Projection:
        with blaming(self.arguments.table):
            return self.client.project(self.model, self.table.values, missing=self.missing)

    @cached_property
    def limits(self) -> Limits:
        return self.model.limits(self.arguments.confidence, fitted=not self.arguments.model)

    def scores(self) -> Columns:
        statistics = {"t_squared": self.projection.t_squared, "residual": self.projection.residual}
        return [
            *self.table.labels.items(),
            *_by_component(self.projection.scores.T),
            *statistics.items(),
            *self._flags(statistics),
        ]

    def loadings(self) -> Columns:
        names = np.array(self.table.columns, object)
        return [("variable", names), *_by_component(self.model.components)]

    def reconstruction(self) -> Columns:
        """Laid out as the input is. A sample that was left out stays empty."""
        scores = self.projection.scores
        used = np.isfinite(scores).all(axis=1)
        values = np.full(self.table.values.shape, np.nan)
        if used.any():
            values[used] = self.client.reconstruct(self.model, scores[used])
        if not self.table.is_turned:
            return [*self.table.labels.items(), *zip(self.table.columns, values.T, strict=True)]
        names = next(iter(self.table.labels.values()), self.table.lines.astype(str))
        return [
            ("variable", np.array(self.table.columns, object)),
            *zip(names, values, strict=True),
        ]

    def contributions(self) -> Columns:
        parts = self.model.contributions(self.table.values)
        columns = list(self.table.labels.items())
        for statistic, values in (("t_squared", parts.t_squared), ("residual", parts.residual)):
            names = [f"{statistic}: {name}" for name in self.table.columns]
            columns += zip(names, values.T, strict=True)
        return columns

    def _flags(self, statistics: dict[str, Array]) -> Columns:
        """1 past the limit and 0 within it. Scores are still of use where there are no limits."""
        try:
            limits = self.limits
        except InvalidInput as error:
            shared.note(f"The scores have no outlier flags, as {error}")
            return []
        flags = {
            name: np.where(np.isnan(values), np.nan, values > getattr(limits, name))
            for name, values in statistics.items()
        }
        counts = (
            f"{np.nansum(flagged):,.0f} with {name} over {getattr(limits, name):.4g}"
            for name, flagged in flags.items()
        )
        shared.note(f"Outliers at {100 * limits.confidence:g}%: {', and '.join(counts)}")
        return [(f"{name}_outlier", flagged) for name, flagged in flags.items()]

    def _draw(self) -> None:
        asked = self.arguments
        scatters = [path for path in (asked.score_plot, asked.biplot) if path]
        if not (scatters or asked.scree or asked.loadings_plot or asked.outlier_plot):
            return
        from eigenframe.viz import plots

        shown = self._shown_components()
        if scatters and len(shown) < 2:
            cause = "--pcs names one" if asked.pcs else "this model has one"
            raise InvalidInput(f"a plot of the scores needs two components, and {cause}")
        colours = self.table.extra[asked.color] if asked.color else self.table.classes()
        names = self.table.extra[asked.names].texts if asked.names else None
        if asked.outlier_plot:
            marking = plots.Marking(colours, self._identifiers() if names is None else names)
            plots.outliers(asked.outlier_plot, self.projection, self.limits, marking)
        for path in scatters:
            scores = self.projection.scores
            marking = plots.Marking(colours, names)
            pair = shown[0], shown[1]
            plots.scatter(path, self.model, scores, marking, pair, arrows=path == asked.biplot)
        if asked.loadings_plot:
            plots.loadings(asked.loadings_plot, self.model, shown)
        if asked.scree:
            plots.scree(asked.scree, self.model)

    def _shown_components(self) -> Sequence[int]:
        count = len(self.model.components)
        if not self.arguments.pcs:
            return range(min(count, _LOADING_PANELS))
        if max(self.arguments.pcs) > count:
            raise InvalidInput(f"--pcs names PC{max(self.arguments.pcs)}; the model has {count}")
        return [number - 1 for number in self.arguments.pcs]

    def _identifiers(self) -> Array:
        """The first label that tells every sample apart, or else each one's place in the file."""
        for texts in self.table.labels.values():
            if len(set(texts)) == len(texts):
                return texts
        place = "column" if self.table.is_turned else "line"
        return np.array([f"{place} {line}" for line in self.table.lines], object)


def _by_component(rows: Array) -> Columns:
    return [(f"PC{i + 1}", values) for i, values in enumerate(rows)]
