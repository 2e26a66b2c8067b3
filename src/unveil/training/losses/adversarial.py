"""An adversarial loss, with the patch critic that it trains."""

import torch
from lightning_fabric import Fabric
from torch import Tensor, nn
from torch.nn.functional import softplus

_RATE = 1e-4


class Adversary:
    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        self.critic = nn.Sequential(
            *(nn.Conv2d(3, 32, 4, 2, 1), nn.LeakyReLU(0.2)),
            *(nn.Conv2d(32, 64, 4, 2, 1), nn.LeakyReLU(0.2)),
            *(nn.Conv2d(64, 128, 4, 2, 1), nn.LeakyReLU(0.2)),
            nn.Conv2d(128, 1, 1),
        ).to(fabric.device)
        self.optimiser = torch.optim.Adam(self.critic.parameters(), _RATE, (0.5, 0.999))

    def __call__(self, output: Tensor, target: Tensor) -> Tensor:
        """Teach the critic one step, then give the non-saturating loss of `output` (Goodfellow et al.)."""
        self.critic.requires_grad_(True).zero_grad()
        fake, real = self.critic(torch.cat([output.detach(), target]) * 2 - 1).chunk(2)
        (softplus(fake) + softplus(-real)).mean().backward()
        self._fabric.all_reduce([parameter.grad for parameter in self.critic.parameters()])
        self.optimiser.step()
        return softplus(-self.critic.requires_grad_(False)(output * 2 - 1)).mean()
