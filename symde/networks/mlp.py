"""The classic network: dense layers with one activation."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

Activation = Callable[[Tensor], Tensor]

ACTIVATIONS: dict[str, Activation] = {
    "gelu": nn.functional.gelu,
    "sigmoid": torch.sigmoid,
    "silu": nn.functional.silu,
    "sin": torch.sin,
    "softplus": nn.functional.softplus,
    "tanh": torch.tanh,
}
# A sigmoid has a quarter of tanh's slope. With tanh's weights it starts nearly linear, and stalls.
GAINS: dict[Activation, float] = {torch.sigmoid: 4.0}


class MLP(nn.Module):
    """Maps points (point, axis) in the box `bounds` to values (point, output)."""

    centre: Tensor
    radius: Tensor
    scales: Tensor

    def __init__(
        self,
        bounds: Sequence[tuple[float, float]],
        widths: Sequence[int],
        activation: Activation,
        device: torch.device,
    ) -> None:
        """`widths` lists the hidden layers and then the outputs."""
        super().__init__()
        low, high = torch.tensor(bounds, dtype=torch.float64, device=device).unbind(1)
        self.register_buffer("centre", (low + high) / 2)
        self.register_buffer("radius", (high - low) / 2)
        self.register_buffer("scales", low.new_ones(widths[-1]))
        self.activation = activation
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        generator = torch.Generator("cpu").manual_seed(0)
        for inputs, outputs in pairwise([len(bounds), *widths]):
            draw = torch.randn(
                outputs, inputs + 1, generator=generator, dtype=low.dtype, device="cpu"
            )
            # The first layer's kinks are spread over the box; later layers start at unit gain.
            gain = (1.0 if self.weights else 2.0) * GAINS.get(activation, 1.0)
            draw = draw.to(device) * gain / inputs**0.5
            self.weights.append(draw[:, 1:].clone())
            self.biases.append(draw[:, 0].clone())

    def forward(self, points: Tensor) -> Tensor:
        values = (points - self.centre) / self.radius
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            values = nn.functional.linear(
                self.activation(values) if layer else values, weight, bias
            )
        return values * self.scales

    @torch.no_grad()
    def rescale(self, scales: Tensor) -> None:
        """Change the units in which the last layer counts, and keep the function."""
        ratio = self.scales / scales
        self.weights[-1].mul_(ratio[:, None])
        self.biases[-1].mul_(ratio)
        self.scales.copy_(scales)
