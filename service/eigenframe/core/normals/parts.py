"""The connected parts of a graph whose edges vote on whether their ends agree.

In each round every part joins the neighbour that it has the strongest sum of votes with, so the
parts at least halve, and one bad edge decides nothing.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, kernel
from eigenframe.core.pool import checkpoint, in_turn
from eigenframe.core.simd.memory import peek, poke

_CERTAIN = 0.95
"""Such edges are joined at once, which leaves the rounds little to do on a smooth surface."""
_STEP = 1 << 16


class _Graph(NamedTuple):
    """Part p's edges are starts[p]..starts[p + 1]. An edge whose vote is 0 is no edge."""

    starts: Array
    ends: Array
    votes: Array


class _Forest(NamedTuple):
    """Each part's parent, and whether it must be turned over to agree with it."""

    parents: Array
    sizes: Array
    signs: Array


def join_parts(neighbours: Array, votes: Array) -> tuple[Array, Array]:
    """Each point's connected part, and the sign that makes it agree with the rest of the part."""
    count, width = neighbours.shape
    graph = _Graph(
        np.arange(0, (count + 1) * width, width), neighbours.reshape(-1), votes.reshape(-1)
    )
    rounds: list[tuple[Array, Array]] = []
    while len(graph.ends):
        checkpoint()
        forest = _Forest(
            np.arange(count, dtype=np.int32), np.ones(count, np.int32), np.ones(count, np.int8)
        )
        if rounds:
            strongest, partners = np.zeros(count, np.float32), np.zeros(count, np.int32)
            in_turn(_find_strongest, count, _STEP, graph, strongest, partners)
            chosen = _Graph(np.arange(count + 1), partners, strongest)
            in_turn(_join_over, count, _STEP, chosen, 0.0, forest)
        else:
            in_turn(_join_over, count, _STEP, graph, _CERTAIN, forest)
        in_turn(_flatten, count, _STEP, forest)
        numbers = np.cumsum(forest.parents == np.arange(count, dtype=np.int32), dtype=np.int32)
        checkpoint()
        joined, count = numbers.take(forest.parents) - 1, int(numbers[-1])
        rounds.append((joined, forest.signs))
        checkpoint()
        graph = _contracted(graph, joined, forest.signs, count)
    parts, signs = rounds.pop()
    for joined, turned in reversed(rounds):
        checkpoint()
        parts, signs = parts.take(joined), signs.take(joined) * turned
    return parts, signs


def _contracted(graph: _Graph, joined: Array, turned: Array, count: int) -> _Graph:
    """The graph of the joined parts, with each pair's votes summed into one edge."""
    places = np.zeros(count + 2, np.int64)
    in_turn(_count_edges, len(joined), _STEP, graph, joined, places)
    np.cumsum(places, out=places)
    new = _Graph(places, np.empty(places[-1], np.int32), np.empty(places[-1], np.float32))
    in_turn(_move_edges, len(joined), _STEP, graph, joined, turned, new)
    starts = np.zeros(count + 1, np.int64)
    in_turn(_merge_edges, count, _STEP, new, starts, np.zeros(count, np.int64))
    return _Graph(starts, new.ends[: starts[-1]], new.votes[: starts[-1]])


@kernel
def _find_strongest(
    start: int, stop: int, graph: _Graph, strongest: Array, partners: Array
) -> None:
    for part in range(start, stop):
        best, partner = peek(strongest, part), peek(partners, part)
        for edge in range(peek(graph.starts, part), peek(graph.starts, part + 1)):
            vote, other = peek(graph.votes, edge), peek(graph.ends, edge)
            wins, theirs = abs(vote) > abs(best), peek(strongest, other)
            best, partner = vote if wins else best, other if wins else partner
            wins = abs(vote) > abs(theirs)
            poke(strongest, other, vote if wins else theirs)
            poke(partners, other, peek(partners, other) + wins * (part - peek(partners, other)))
        poke(strongest, part, best)
        poke(partners, part, partner)


@kernel
def _join_over(start: int, stop: int, graph: _Graph, least: float, forest: _Forest) -> None:
    """Join along every edge whose vote is stronger than `least`."""
    parents, sizes, signs = forest
    for part in range(start, stop):
        for edge in range(peek(graph.starts, part), peek(graph.starts, part + 1)):
            vote, partner = peek(graph.votes, edge), max(peek(graph.ends, edge), 0)
            if abs(vote) > least and peek(parents, part) != peek(parents, partner):
                (one, one_sign), (other, other_sign) = _root(forest, part), _root(forest, partner)
                if one != other:
                    small, large = (one, other) if sizes[one] < sizes[other] else (other, one)
                    parents[small], sizes[large] = large, sizes[one] + sizes[other]
                    signs[small] = one_sign * other_sign * (1 if vote > 0 else -1)


@kernel
def _flatten(start: int, stop: int, forest: _Forest) -> None:
    for part in range(start, stop):
        _root(forest, part)


@inline
def _root(forest: _Forest, start: int) -> tuple[int, int]:
    """Also makes the root the parent."""
    part, sign = int(start), 1
    while peek(forest.parents, part) != part:
        part, sign = peek(forest.parents, part), sign * peek(forest.signs, part)
    poke(forest.parents, start, part)
    poke(forest.signs, start, sign)
    return part, sign


@kernel
def _count_edges(start: int, stop: int, graph: _Graph, joined: Array, places: Array) -> None:
    for part in range(start, stop):
        one = peek(joined, part)
        for edge in range(peek(graph.starts, part), peek(graph.starts, part + 1)):
            other = peek(joined, max(peek(graph.ends, edge), 0))
            if one != other:
                at = min(one, other) + 2
                poke(places, at, peek(places, at) + (peek(graph.votes, edge) != 0))


@kernel
def _move_edges(
    start: int, stop: int, graph: _Graph, joined: Array, turned: Array, new: _Graph
) -> None:
    """Each edge goes to its lower end, which moves that part's entry in `new.starts` along."""
    for part in range(start, stop):
        one = peek(joined, part)
        for edge in range(peek(graph.starts, part), peek(graph.starts, part + 1)):
            end, vote = max(peek(graph.ends, edge), 0), peek(graph.votes, edge)
            other = peek(joined, end)
            if one != other and vote != 0:
                place = peek(new.starts, min(one, other) + 1)
                poke(new.ends, place, max(one, other))
                poke(new.votes, place, vote * np.float32(peek(turned, part) * peek(turned, end)))
                poke(new.starts, min(one, other) + 1, place + 1)


@kernel
def _merge_edges(start: int, stop: int, graph: _Graph, starts: Array, seen: Array) -> None:
    """In place. `seen` is one past where each end's latest edge is kept."""
    kept = peek(starts, start)
    for part in range(start, stop):
        first = kept
        for edge in range(peek(graph.starts, part), peek(graph.starts, part + 1)):
            other, vote = peek(graph.ends, edge), peek(graph.votes, edge)
            fresh = peek(seen, other) <= first
            place = peek(seen, other) - 1 + fresh * (kept + 1 - peek(seen, other))
            poke(graph.votes, place, vote + np.float32(not fresh) * peek(graph.votes, place))
            poke(graph.ends, place, other)
            poke(seen, other, place + 1)
            kept += fresh
        poke(starts, part + 1, kept)
