"""The rules' forces and Adam's step, in tensor operations. `kernels/forces.py` has the formulas."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fastcondense.data.dataset import COUNT, Prototypes, Round
from fastcondense.kernels.adam import BETA1, BETA2, bias_correction
from fastcondense.kernels.forces import NEGLIGIBLE, PAIR, Rule, Sums
from fastcondense.search.device import Tensor, torch

if TYPE_CHECKING:
    from fastcondense.data.tensors import TensorDataset


def link_strengths(squared: Tensor, agrees: Tensor, rule: Rule) -> tuple[Tensor, Tensor, Tensor]:
    """For rows' neighbours, nearest first: the strengths, which links act, and which rows do."""
    active = agrees.any(1) & ~agrees.all(1)
    if rule.temperature:
        shares = ((squared[:, :1] - squared) / rule.temperature).softmax(1)
    else:
        shares = (1 - squared / squared.sum(1, keepdim=True)).nan_to_num(0.5)
    if rule.kind == PAIR:
        return shares.where(agrees, -shares), active[:, None].expand(-1, 2), active
    p = (shares * agrees).sum(1, keepdim=True)
    strengths = shares * (agrees.to(p.dtype) - p) / (p + rule.smoothing)
    strengths.add_(agrees & (agrees.cumsum(1) == 1), alpha=rule.fidelity)
    return strengths, strengths.abs() > NEGLIGIBLE, active


class TensorOptimizer:
    """Steps are only noted until their round ends. They then run with no wait, and can be rerun."""

    def __init__(
        self, dataset: "TensorDataset", start: Prototypes, batches: Sequence["TensorDataset"]
    ) -> None:
        self._dataset, self._batches, self._last, device = dataset, batches, start, dataset.device
        self._labels, self._steps = start.labels.copy(), 0
        self._state = (
            device.send(start.points),
            device.zeros(*start.points.shape),
            device.zeros(len(start.labels)),
        )
        self._noted: list[tuple[Rule, np.ndarray, float, float]] = []

    def step(self, rule: Rule, class_weights: np.ndarray, length: float, epsilon: float) -> None:
        self._noted.append((rule, class_weights.copy(), length, epsilon))

    def end_round(self) -> Round:
        *sums, points, second_moments, active_share = self._dataset.device.settle(self._run_round)
        self._state, self._steps, self._noted = self._next, self._steps + len(self._noted), []
        self._last = Prototypes(points.astype(self._last.points.dtype), self._labels.copy())
        return Round(self._last, Sums(*sums), float(active_share[0]), second_moments)

    def neighbours(self, n: int, m: int) -> np.ndarray:
        return self._dataset.sample[:n].index(len(self._labels)).nearest(self._last.points, m)[1]

    def split(self, parent: int, twin: int, target: np.ndarray, share: float) -> None:
        self._labels[twin] = self._labels[parent]
        for state in self._state:
            state[twin] = state[parent]
        self._state[0][twin].lerp_(self._dataset.device.send(target), share)

    def _run_round(self) -> list[Tensor]:
        dataset, (positions, first, second) = self._dataset, self._state
        labels, active, seen = dataset.device.send(self._labels), dataset.device.zeros(1), 0
        for number, (rule, class_weights, length, epsilon) in enumerate(self._noted, self._steps):
            batch = self._batches[number % len(self._batches)]
            forces, *_, acting = batch.queue_forces(positions, labels, rule, False, class_weights)
            first = first.lerp(forces, 1 - BETA1)
            second = second.lerp(forces.square().sum(1), 1 - BETA2)
            rates = length * bias_correction(number + 1) / (second.sqrt() + epsilon * len(batch))
            positions = torch.addcmul(positions, rates[:, None], first)
            active, seen = active + acting, seen + len(batch)
        self._next = positions, first, second
        return [
            *dataset.queue_forces(positions, labels, COUNT, False, None),
            positions,
            second,
            active / seen,
        ]
