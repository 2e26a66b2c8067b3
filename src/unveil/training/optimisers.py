"""Optimisers and learning-rate schedules."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from unveil.training.recipe import Stage


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised steps (Jordan et al.), for convolutions, scaled to share AdamW's rate.

    PyTorch's own Muon takes matrices only.
    """

    def __init__(self, parameters: Iterable[Tensor], rate: float, decay: float) -> None:
        super().__init__(parameters, {"lr": rate, "weight_decay": decay, "momentum": 0.9})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if not (state := self.state[weight]):
                    state["velocity"] = torch.zeros_like(weight)
                velocity = state["velocity"].lerp_(weight.grad, 1 - group["momentum"])
                ahead = weight.grad.lerp(velocity, group["momentum"]).permute(0, 2, 3, 1)
                step = _orthogonalise(ahead.flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                size = 0.2 * math.sqrt(max(step.shape)) * group["lr"]
                weight.permute(0, 2, 3, 1).sub_(step.reshape(ahead.shape), alpha=size)


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Push every singular value towards 1 with five Newton-Schulz steps, run on the small Gram matrix."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    gram = matrix @ matrix.T
    total = identity = torch.eye(len(gram), device=gram.device)
    for _ in range(5):
        factor = torch.addmm(3.4445 * identity - 4.775 * gram, gram, gram, alpha=2.0315)
        total, gram = factor @ total, factor @ gram @ factor
    return total @ matrix


def make_optimisers(parameters: list[nn.Parameter], stage: Stage) -> list[torch.optim.Optimizer]:
    if stage.optimiser == "adam":
        return [torch.optim.Adam(parameters, stage.rate, fused=True)]
    if stage.optimiser == "adamw":
        return [torch.optim.AdamW(parameters, stage.rate, weight_decay=stage.decay, fused=True)]

    def is_hidden(weight: Tensor) -> bool:
        return weight.ndim == 4 and min(weight.shape[:2]) > 12

    others = [weight for weight in parameters if not is_hidden(weight)]
    adam = torch.optim.AdamW(others, stage.rate, (0.9, 0.99), weight_decay=0, fused=True)
    hidden = list(filter(is_hidden, parameters))
    return [adam, Muon(hidden, stage.rate, stage.decay)] if hidden else [adam]


def learning_rate(stage: Stage, step: int, progress: float) -> float:
    """The rate at `step`, when `progress` of the stage's budget is spent."""
    if stage.schedule == "linear":
        factor = min(1, (1 - progress) / (1 - stage.hold))
    else:
        if stage.schedule == "restarts":  # each cycle is twice as long as the one before
            cycles = step / stage.first_cycle + 1
            progress = cycles / 2 ** math.floor(math.log2(cycles)) - 1
        factor = (1 + math.cos(math.pi * progress)) / 2
    return stage.rate * factor * min(1, (step + 1) / (stage.warmup + 1))
