"""Training: what counts as a good result, and the descent toward it."""

import numpy as np
import torch
from torch import nn

from eigenframe.core.normals.adaptive.sheet import empty_sheet
from eigenframe.core.normals.adaptive.vote import empty_layers
from eigenframe.core.normals.adaptive.weights import DOUBT, SCATTER, SURFACE, Weights
from eigenframe.core.simd.lanes import LANES
from training import clouds, sensors, steps
from training.examples import NO_NORMAL
from training.network import TWICE_OFF_DIAGONAL, Network, product, rough_log2
from training.soap import Soap
from training.worlds import Kind

_LEAVES_A_STEP = 192
_RATE = 5e-3
_LATER_RATE = 1.5e-3
_WARM_UP_STEPS = 100
_COOLING_SHARE = 0.7
_STEEPEST = 0.5

_SMOOTHING = 1e-5
"""Added to a squared sine, so that its root has a slope at 0."""
_SQUARED = 0.5
_OBJECT_SQUARED = 2.0
"""An error counts as it is, and this much squared. Objects are judged by their RMS error. For a
sensor, more would blur edges, and a normal halfway between two faces is of no use to a robot."""
_EARLY_ROUNDS = 0.25
_TRUE_SUPPORT = 0.03
"""A normal that is a right angle off has no slope toward the truth, but the truth's support has."""
_KERB_EMPHASIS = 2.0
"""A robot needs to see a kerb, though erasing it would cost little on average."""
_DOUBT = 0.04
_COVERED = 0.7
"""The share of errors that the uncertainty should exceed."""
_BANDS = torch.from_numpy(np.log2(np.radians([1, 3, 10]))).float()
_STEERING = 2e-5
_QUANTILE_LIMITS = (0.35, 0.92)
_NEGLIGIBLE_DOUBT = 0.3
"""Under half a degree, the uncertainty's exact value matters this much less."""
_LEAST_ERROR = 1e-4
_GROSS = np.radians(20)
_SURE = np.radians(3.5)
_SURE_AND_GROSS = 1.5
"""A quantile says nothing of how bad the rest is, so a gross error must also not be called sure."""
_KIND = 0.1
_KIND_WEIGHTS = torch.tensor([1.0, 3, 3])

_SAME_NORMAL = 0.01
_SAME_DOUBT = 0.3
_MOST_NEAR_TIES = 0.01
"""The share of points for which rounding may tip a choice."""


class _Quantiles:
    """The quantile of the error that the uncertainty is fitted to, for each source and band.

    One for all would be right only on the whole. Each is steered until its own errors are covered.
    """

    def __init__(self):
        self._table = torch.full((len(clouds.EVERY_SOURCE) * (len(_BANDS) + 1),), _COVERED)

    def steer(self, sources, doubt, is_covered, weights):
        """Returns each point's quantile."""
        cells = sources * (len(_BANDS) + 1) + torch.bucketize(doubt, _BANDS)
        size = len(self._table)
        misses = torch.bincount(cells.ravel(), (weights * (_COVERED - is_covered)).ravel(), size)
        self._table.add_(misses, alpha=_STEERING).clamp_(*_QUANTILE_LIMITS)
        return self._table[cells]


def _loss(network, batch, quantiles):
    outcomes, verdict = network(batch.planes, batch.points)
    truth = torch.from_numpy(batch.normals)
    kinds = torch.from_numpy(batch.kinds).long()
    true_vote = product(truth, truth) * TWICE_OFF_DIAGONAL
    on_surface = kinds == Kind.SURFACE
    weights = torch.from_numpy(batch.weights) * on_surface
    sources = torch.from_numpy(batch.sources)
    is_object = sources == clouds.EVERY_SOURCE.index(sensors.mesh)
    losses = 0
    for outcome in outcomes:
        squared_sine = torch.cross(outcome.normals, truth, dim=1).square().sum(1)
        missed_support = 1 - (outcome.votes * true_vote).sum(1)
        squared_chord = 2 - 2 * (outcome.normals * truth).sum(1).abs()
        squared = torch.where(is_object, _OBJECT_SQUARED * squared_chord, _SQUARED * squared_sine)
        loss = (squared_sine + _SMOOTHING).sqrt() + squared + _TRUE_SUPPORT * missed_support
        losses = losses + (1 if outcome is outcomes[-1] else _EARLY_ROUNDS) * loss

    errors = squared_sine.detach().sqrt().clamp(max=1).asin()
    doubt = verdict[:, DOUBT]
    shortfall = rough_log2(errors + _LEAST_ERROR) - doubt
    quantile = quantiles.steer(sources, doubt.detach(), (shortfall < 0).float(), weights)
    pinball = torch.maximum(quantile * shortfall, (quantile - 1) * shortfall)
    pinball = pinball * torch.where(doubt > _BANDS[0] - 1, 1.0, _NEGLIGIBLE_DOUBT)
    overconfidence = (errors > _GROSS) * (np.log2(_SURE) - doubt).relu()
    losses = losses + _DOUBT * _SURE_AND_GROSS * overconfidence
    # The uncertainty must suit points as they come, so it gets no emphasis.
    losses = losses * (1 + _KERB_EMPHASIS * torch.from_numpy(batch.is_kerb_like)) + _DOUBT * pinball
    scores = verdict[:, SURFACE : SCATTER + 1]
    misjudged = nn.functional.cross_entropy(scores, kinds, _KIND_WEIGHTS, ignore_index=NO_NORMAL)
    return (losses * weights).mean() + _KIND * misjudged


def fit(examples, step_count, seed, start=None, report=print):
    """From random weights, or more gently from those of an earlier stage."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # More would gain little, and change the bits.
    torch.set_flush_denormal(True)
    rng = np.random.default_rng(seed)
    network = Network(start)
    rate = _RATE if start is None else _LATER_RATE
    optimiser = Soap(network.parameters())
    quantiles = _Quantiles()
    losses = []
    for step in range(step_count):
        batch = examples.rows(rng.integers(len(examples.planes), size=_LEAVES_A_STEP))
        loss = _loss(network, batch, quantiles)
        network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(
            network.parameters(), _STEEPEST, error_if_nonfinite=True, foreach=True
        )
        cooling = (step_count - step) / (_COOLING_SHARE * step_count)
        optimiser.step(rate * min((step + 1) / _WARM_UP_STEPS, 1, cooling))
        losses.append(loss.item())
        if len(losses) * 10 >= step_count:
            report(f"step {step + 1} of {step_count}: loss {np.mean(losses):.4f}")
            losses.clear()
    return network


def exported(network):
    return Weights(*(tensor.detach().numpy() for tensor in network.weights()))


def as_the_product(weights, examples):
    """The normals and the verdicts that the product's kernel gives."""
    normals = np.empty_like(examples.normals, order="C")
    verdicts = np.empty((len(normals), SCATTER + 1, LANES), np.float32)
    scratch = empty_sheet(), empty_layers()
    steps.vote_as_the_product(
        examples.planes, examples.points, weights, *scratch, normals, verdicts
    )
    return normals, verdicts


def check(network, examples):
    """Raise unless the product's kernel gives what was trained, but for rounding."""
    normals, verdicts = as_the_product(exported(network), examples)
    with torch.no_grad():
        outcomes, verdict = network(examples.planes, examples.points)
    apart = np.linalg.norm(np.cross(normals, outcomes[-1].normals, axis=1), axis=1)
    trained = verdict.numpy()
    same_doubt = np.abs(verdicts[:, DOUBT] - trained[:, DOUBT]) < _SAME_DOUBT
    kinds = slice(SURFACE, SCATTER + 1)
    same_kind = verdicts[:, kinds].argmax(axis=1) == trained[:, kinds].argmax(axis=1)
    has_normal = (examples.kinds != NO_NORMAL) & np.isfinite(normals[:, 0])
    differs = ~((apart < _SAME_NORMAL) & same_doubt & same_kind)[has_normal]
    if differs.mean() > _MOST_NEAR_TIES:
        raise AssertionError(f"The kernel and PyTorch differ on {differs.mean():.1%} of the points")
