"""SOAP, by Vyas and others: Adam in the eigenbases of each matrix's slopes.

The network's inputs are strongly correlated, and plain Adam needs far more steps to undo that.
"""

import torch

_MOMENTUM = 0.95
_MEMORY = 0.99
_DECAY = 0.01
_STEPS_A_BASIS = 25
_TINY = 1e-9


class Soap:
    def __init__(self, parameters):
        self._matrices = [_Matrix(parameter) for parameter in parameters]
        self._steps = 0

    @torch.no_grad()
    def step(self, rate):
        is_due = self._steps % _STEPS_A_BASIS == 0
        self._steps += 1
        unbiased = (1 - _MEMORY**self._steps) ** 0.5 / (1 - _MOMENTUM**self._steps)
        for matrix in self._matrices:
            direction = matrix.direction(new_bases=is_due)
            matrix.parameter.mul_(1 - rate * _DECAY).sub_(direction, alpha=rate * unbiased)


class _Matrix:
    def __init__(self, parameter):
        self.parameter = parameter
        shape = parameter.flatten(1).shape
        self._mean = torch.zeros(shape)
        self._squares = torch.zeros(shape)
        self._covariances = [_TINY**2 * torch.eye(size) for size in shape]
        self._bases = [torch.eye(size) for size in shape]

    def direction(self, new_bases):
        slope = self.parameter.grad.flatten(1)
        for covariance, side in zip(self._covariances, (slope, slope.T), strict=True):
            covariance.addmm_(side, side.T, beta=_MEMORY, alpha=1 - _MEMORY)
        if new_bases:
            bases = [torch.linalg.eigh(each.double())[1].float() for each in self._covariances]
            overlaps = [(new.T @ old) ** 2 for new, old in zip(bases, self._bases, strict=True)]
            self._squares = overlaps[0] @ self._squares @ overlaps[1].T
            self._bases = bases
        rows, columns = self._bases
        self._mean.lerp_(slope, 1 - _MOMENTUM)
        self._squares.lerp_((rows.T @ slope @ columns) ** 2, 1 - _MEMORY)
        turned = (rows.T @ self._mean @ columns) / (self._squares.sqrt() + _TINY)
        return (rows @ turned @ columns.T).view_as(self.parameter)
