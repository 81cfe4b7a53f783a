"""Fitting one tile, so that every point has the neighbours that it has in the whole cloud.

Each search reports how far it reached. Where that is past the halo, the point is fitted again
among its true nearest points, which are gathered from as far away as it takes.
"""

import numpy as np

from eigenframe.batch.tiling.analysis import TileOptions, results_and_reach, widest
from eigenframe.batch.tiling.index import Index, Located, joined, part_ids
from eigenframe.batch.tiling.plan import Tile
from eigenframe.batch.tiling.scratch import Task
from eigenframe.contract import Array, Cloud
from eigenframe.core.normals.reach import SLACK, reach_of
from eigenframe.core.pool import spans
from eigenframe.formats.fields import interleaved

_ADAPTIVE_CONTEXT = 512
_ADAPTIVE_REACH = 4.0**2
"""An adaptive normal needs points around its own neighbourhood: this many, about this far."""
_BATCH_BLOCKS = 256
"""The most blocks that are read at once."""
_BATCH_QUERIES = 256
_BATCH_BOXES = 1024
"""The most queries and boxes whose distances are all measured at once."""


def fit_tile(index: Index, options: TileOptions, tile: Tile, name: str) -> Array:
    """Saves a record for each point, in the order of the parts. Returns the parts' places in it.

    That is a row for each part: its first id, and where its records start and stop.
    """

    def fit(task: Task) -> dict[str, Array]:
        support, places = _load(index, tile)
        _, _, size = places[-1]  # The tile's own points stop where its last part does.
        results, reach = _fitted(support, size, options)
        k, radius = widest(options)
        if k is None and radius is None:
            k = _ADAPTIVE_CONTEXT
            reach = reach * _ADAPTIVE_REACH
        # With a radius alone, the halo is as wide as any search.
        if k and len(unsure := _past_the_halo(support.coordinates, reach, tile)):
            queries = Located(support.coordinates[:, unsure], support.ids[unsure])
            near = _nearest(index, queries.coordinates.T, reach[unsure], k, radius)
            around = joined([queries, near.where(~np.isin(near.ids, queries.ids))])
            for output, values in _fitted(around, len(unsure), options)[0].items():
                results[output][unsure] = values
        task.save(name, interleaved({"id": support.ids[:size], **results}))
        return {"places": places}

    return index.scratch.remembered(name, fit)["places"]


def _load(index: Index, tile: Tile) -> tuple[Located, Array]:
    """The tile's own points, a part after another, and then its halo. Also the parts' places."""
    low, high = tile.low - tile.margin, tile.high + tile.margin
    blocks = index.blocks()
    blocks = blocks[((blocks["high"] >= low) & (blocks["low"] <= high)).all(axis=1)]
    # A block that lies wholly in the tile needs no test of its points.
    inner = ((blocks["low"] >= tile.low) & (blocks["high"] < tile.high)).all(axis=1)
    parts = part_ids(blocks)
    own: list[Located] = []
    halo: list[Located] = []
    places = []
    size = 0
    for part in np.unique(parts):
        pieces = list(index.read(blocks[inner & (parts == part)]))
        for piece in index.read(blocks[~inner & (parts == part)]):
            near = _inside(piece.coordinates, low, np.nextafter(high, np.inf))
            mine = _inside(piece.coordinates, tile.low, tile.high)
            pieces.append(piece.where(mine))
            halo.append(piece.where(near & ~mine))
        count = sum(len(piece.ids) for piece in pieces)
        own.extend(pieces)
        places.append((part, size, size + count))
        size += count
    return joined(own + halo), np.array(places)


def _inside(coordinates: Array, low: Array, high: Array) -> Array:
    """Which of the (3, n) points lie from `low` up to but without `high`."""
    return np.asarray(((coordinates >= low[:, None]) & (coordinates < high[:, None])).all(axis=0))


def _fitted(support: Located, count: int, options: TileOptions) -> tuple[dict[str, Array], Array]:
    """The results and squared reaches of the first `count` points."""
    cloud = Cloud(support.coordinates.T, keep_zeros=True)
    results, reach = results_and_reach(cloud, options)
    return {name: values[:count] for name, values in results.items()}, reach[:count] * SLACK


def _past_the_halo(coordinates: Array, reach: Array, tile: Tile) -> Array:
    """The indices of the tile's points whose squared `reach` goes beyond what was loaded."""
    wide = np.flatnonzero(reach > tile.margin**2)
    points = coordinates[:, wide].T
    room = np.minimum(points - tile.low, tile.high - points).min(axis=1) + tile.margin
    unsure: Array = wide[reach[wide] > room**2]
    return unsure


def _nearest(index: Index, queries: Array, reach: Array, k: int, radius: float | None) -> Located:
    """Every point that is among the k nearest of some query, in memory that stays bounded.

    Blocks are read a batch at a time, the nearest first. Each batch can only shorten the queries'
    squared `reach`, which rules out more of the blocks that wait.
    """
    blocks = index.blocks()
    kept: list[Located] = []
    waiting = np.ones(len(blocks), bool)
    while len(batch := _touched(blocks, waiting, queries, reach)[:_BATCH_BLOCKS]):
        waiting[batch] = False
        support = joined([*kept, *index.read(blocks[np.sort(batch)])])
        reach, within = reach_of(support.coordinates.T, queries, k, radius)
        kept = [support.where(within)]
    return kept[0]


def _touched(blocks: Array, waiting: Array, queries: Array, reach: Array) -> Array:
    """The waiting blocks that some query's ball touches, the nearest first."""
    low, high = blocks["low"].copy(), blocks["high"].copy()  # Contiguous copies are faster.
    least = np.full(len(blocks), np.inf)  # The squared distance to the nearest query that touches.
    for span in spans(len(queries), _BATCH_QUERIES):
        centres = queries[slice(*span)].astype(float)
        limits = reach[slice(*span)]
        radii = np.sqrt(limits, dtype=float)[:, None]
        # The box around all these balls rules out most blocks cheaply.
        overlap = (high >= (centres - radii).min(axis=0)) & (low <= (centres + radii).max(axis=0))
        candidates = np.flatnonzero(waiting & overlap.all(axis=1))
        for some in np.array_split(candidates, len(candidates) // _BATCH_BOXES + 1):
            apart = np.maximum(np.maximum(low[some, None] - centres, centres - high[some, None]), 0)
            gaps = np.einsum("bqi,bqi->bq", apart, apart)
            nearest = np.where(gaps <= limits, gaps, np.inf).min(axis=1)
            least[some] = np.minimum(least[some], nearest)
    return np.argsort(least, kind="stable")[: np.isfinite(least).sum()]
