"""The vote in PyTorch, for its slopes. It follows `adaptive/vote.py` step by step.

Tensors are (leaves, rows, LANES). What the network is shown, and the weighing of planes, are the
product's own kernels. `fitting.check` holds the rest equal to the product's.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from eigenframe.core.normals.adaptive import levels, weights
from eigenframe.core.normals.adaptive.ballot import DIRECTION, GROUPS, NORMAL, OWN_GROUPS
from eigenframe.core.normals.adaptive.inputs import LEAF_INPUTS, OUTCOME_INPUTS, POINT_INPUTS
from eigenframe.core.normals.adaptive.sheet import (
    ADMITTED,
    STRENGTH,
    TREND,
    VOTES,
    Sheet,
    empty_sheet,
)
from eigenframe.core.normals.adaptive.vote import LOUDEST
from eigenframe.core.normals.adaptive.weighing import OF_PAIR, OF_PLANE, OUTPUT, ROUNDS
from eigenframe.core.simd.lanes import LANES
from training import steps

SCALES = {"say": 4.0, "verdict": 3.0}
"""Scores span many octaves. These layers are kept this much smaller while they are trained."""
_OUTPUT_SCALE = 4.0
_KEPT = Sheet._fields.index("of_planes")
"""The arrays of a sheet that each leaf of a batch needs its own of."""
_LEAST_GAP = 0.05
"""Softens the slope of a leading axis whose eigenvalue is nearly tied."""
_IDENTITY = torch.tensor([1.0, 1, 1, 0, 0, 0])[:, None]
TWICE_OFF_DIAGONAL = torch.tensor([1.0, 1, 1, 2, 2, 2])[:, None]


class Outcome(NamedTuple):
    normals: torch.Tensor
    votes: torch.Tensor
    """Their six entries, scaled to a trace of 1."""
    support: torch.Tensor


class _RoughExp2(torch.autograd.Function):
    """With the slope of the true power."""

    @staticmethod
    def forward(context, power):
        ordinal = (
            power.clamp(min=levels.LEAST_POWER) + levels.EXPONENT_BIAS
        ) * levels.ORDINALS_AN_OCTAVE
        context.save_for_backward(value := ordinal.int().view(torch.float32))
        return value

    @staticmethod
    def backward(context, slope):
        return slope * context.saved_tensors[0] * np.log(2)


rough_exp2 = _RoughExp2.apply


def rough_log2(value):
    return value.view(torch.int32) / levels.ORDINALS_AN_OCTAVE - levels.EXPONENT_BIAS


class _Weigh(torch.autograd.Function):
    """Gives (leaves, GROUPS, TALLY_ROWS, LANES). The trends are taken for constants.

    `earlier` is the tallies of the round before, if there was one.
    """

    @staticmethod
    def forward(context, units, of_points, earlier, sheets, planes, round_):
        given = planes, round_, units.detach().numpy(), of_points.detach().contiguous().numpy()
        context.by_point = torch.empty(len(planes), dtype=torch.int64)
        steps.weigh(sheets, *given, context.by_point.numpy())
        context.given = (
            sheets._replace(voters=sheets.voters.copy(), shares=sheets.shares.copy()),
            *given,
        )
        return torch.tensor(sheets.tallies)

    @staticmethod
    def backward(context, to_tallies):
        *_, units, of_points = context.given
        slopes = torch.zeros(*units.shape, LANES), torch.zeros(of_points.shape)
        arrays = (tensor.contiguous().numpy() for tensor in (to_tallies, *slopes))
        steps.weigh_backward(*context.given, *arrays)
        to_earlier = None
        if context.needs_input_grad[2]:
            is_kept = (context.by_point[:, None] >> torch.arange(GROUPS)) & 1 == 0
            to_earlier = to_tallies * is_kept[:, :, None, None]
        return slopes[0].sum(-1), slopes[1], to_earlier, None, None, None


def product(a, b):
    """The six entries of the symmetric part of ab', for vectors along the last axis but one."""
    (x, y, z), (u, v, w) = a.unbind(-2), b.unbind(-2)
    off_diagonal = (x * v + y * u) / 2, (x * w + z * u) / 2, (y * w + z * v) / 2
    return torch.stack([x * u, y * v, z * w, *off_diagonal], -2)


def _apply(layer, inputs):
    return torch.einsum("io,lin->lon", layer[:-1], inputs) + layer[-1, :, None]


def _leading_axis(votes):
    """Exact in value, with the slope that first-order perturbation theory gives."""
    values, axes = torch.empty(len(votes), 3, LANES), torch.empty(len(votes), 3, 3, LANES)
    steps.decompose(votes.detach().contiguous().numpy(), values.numpy(), axes.numpy())
    values, axes = values.nan_to_num(), axes.nan_to_num()  # A leaf may have no plane at all.
    leading, others = axes[:, :1], axes[:, 1:]
    gaps = values[:, :1] - values[:, 1:] + _LEAST_GAP
    couplings = product(others, leading) * TWICE_OFF_DIAGONAL / gaps[:, :, None]
    tilts = (couplings * (votes - votes.detach())[:, None]).sum(2, keepdim=True)
    return Outcome(leading[:, 0] + (tilts * others).sum(1), votes, values)


class _Election:
    """The fixed parts of a batch's ballots, and the counting of votes on them."""

    def __init__(self, planes, sheets):
        own = torch.from_numpy(planes[:, :OWN_GROUPS])
        directions = own[:, :, DIRECTION : DIRECTION + 3]
        second_axes = torch.cross(own[:, :, NORMAL : NORMAL + 3], directions, dim=2)
        further = [product(second_axes, second_axes), _IDENTITY - product(directions, directions)]
        admitted = torch.from_numpy(sheets.details[:, :, ADMITTED])
        self._further = torch.cat(further, 1) * admitted[:, :OWN_GROUPS, None].repeat(1, 2, 1, 1)
        self._is_present = admitted.amax(2, keepdim=True)
        self._sheets = sheets

    def __call__(self, votes, strengths, says):
        scores = strengths + says[:, weights.FOR : weights.AGAINST]
        shares = rough_exp2(scores - scores.detach().amax(1, keepdim=True))
        shares = shares / shares.sum(1, keepdim=True)
        self._sheets.shares[:] = shares.detach()
        loudness = rough_exp2(
            says[:, weights.AGAINST : weights.ACROSS_LINE + OWN_GROUPS].clamp(max=LOUDEST)
        )
        against = loudness[:, :GROUPS] * self._is_present
        combined = ((shares - against)[:, :, None] * votes).sum(1)
        combined = combined + against.sum(1, keepdim=True) * _IDENTITY
        combined = combined + (loudness[:, GROUPS:, None] * self._further).sum(1)
        return _leading_axis(combined / (combined[:, :3].sum(1, keepdim=True) + 1e-20))


class Network(nn.Module):
    def __init__(self, start=None):
        super().__init__()
        # Each round's layer is a tensor of its own, as the optimiser treats each as one matrix.
        self.layers = nn.ModuleDict()
        for name, shape in weights.SHAPES.items():
            shapes = [shape] if len(shape) == 2 else [shape[1:]] * shape[0]
            if start is None:
                layers = [_initial(name, each) for each in shapes]
            else:
                stacked = torch.tensor(getattr(start, name)) / _scale(name)
                layers = [layer.clone() for layer in stacked.reshape(-1, *shapes[0])]
            self.layers[name] = nn.ParameterList(layers)

    def weights(self):
        """As the product takes them."""
        return weights.Weights(
            **{
                name: torch.stack(list(layers)).reshape(weights.SHAPES[name]) * _scale(name)
                for name, layers in self.layers.items()
            }
        )

    def forward(self, planes, points):
        """The outcome of each round and of the last count, and the verdict."""
        fitted = self.weights()
        one = empty_sheet()
        sheets = Sheet(
            *(np.empty((len(planes), *a.shape), a.dtype) for a in one[:_KEPT]), *one[_KEPT:]
        )
        summaries = torch.empty(len(planes), LEAF_INPUTS)
        inputs = torch.empty(len(planes), POINT_INPUTS, LANES)
        steps.describe_ballots(sheets, planes, points, summaries.numpy(), inputs.numpy())
        state = (_apply(fitted.first, inputs) + (summaries @ fitted.leaf)[:, :, None]).relu()
        elect = _Election(planes, sheets)
        outcomes = []
        tallies = None
        for round_ in range(ROUNDS):
            of_points = _apply(fitted.point[round_], state)
            tallies = _Weigh.apply(fitted.units[round_], of_points, tallies, sheets, planes, round_)
            votes, strengths, trends = tallies.split([STRENGTH - VOTES, 1, TREND - 1], 2)
            outcome = elect(votes, strengths[:, :, 0], _apply(fitted.say[round_], state))
            outcomes.append(outcome)
            inputs = torch.empty(len(planes), OUTCOME_INPUTS, LANES)
            normals = outcome.normals.detach().contiguous().numpy()
            steps.describe_outcomes(
                sheets, planes, normals, outcome.support.numpy(), inputs.numpy()
            )
            state = state + _apply(fitted.outcome[round_], inputs).relu()
        votes = votes + trends.detach() * _apply(fitted.trend, state)[:, :, None]
        outcomes.append(elect(votes, strengths[:, :, 0], _apply(fitted.say[ROUNDS], state)))
        return outcomes, _apply(fitted.verdict, state)


def _scale(name):
    if name != "units":
        return SCALES.get(name, 1.0)
    scales = torch.ones(weights.SHAPES[name][-1])
    scales[OF_PAIR:OF_PLANE] = levels.RAW_LEVEL
    scales[OUTPUT] = _OUTPUT_SCALE
    return scales


def _initial(name, shape):
    if name == "units":  # All the groups start alike.
        return (0.25 * torch.randn(shape[1:])).expand(shape).clone()
    layer = torch.randn(shape) / np.sqrt(3 * shape[0])
    if name in ("say", "trend", "verdict"):
        layer *= 0.2
    if name == "say":  # At first the planes decide, with little said against them.
        layer[-1, weights.AGAINST :] = -1.3
    if name == "verdict":
        layer[-1, weights.DOUBT] = -1.5
    return layer
