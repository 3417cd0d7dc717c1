"""Each problem in DeepXDE, with the network, points and iterations of its nearest example."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import deepxde as dde
import numpy as np
import torch
from torch import Tensor

from benchmarks import equations
from benchmarks.equations import PROFILES, SYSTEMS
from benchmarks.problems import Problem

Residual = Callable[[Tensor, Tensor], Any]


@dataclass(frozen=True)
class Setup:
    example: str
    data: dde.data.PDE
    net: torch.nn.Module
    iterations: int
    loss_weights: list[float] | None = None
    constants: list[Tensor] = field(default_factory=list)


def burgers(problem: Problem) -> Setup:
    def residual(x: Tensor, u: Tensor) -> Tensor:
        return _d(u, x, 1) + u * _d(u, x, 0) - equations.BURGERS_VISCOSITY * _dd(u, x, 0)

    data = _evolution(problem, residual, _fixed_ends(problem))
    return Setup("Burgers", data, _net(problem, [20] * 3, "normal"), 15000)


def heat(problem: Problem) -> Setup:
    def residual(x: Tensor, u: Tensor) -> Tensor:
        return _d(u, x, 1) - equations.HEAT_DIFFUSION * _dd(u, x, 0)

    data = _evolution(problem, residual, _fixed_ends(problem))
    return Setup("heat", data, _net(problem, [20] * 3, "normal"), 20000)


def wave(problem: Problem) -> Setup:
    """The network of the wave example needs another back end, so the heat example's stands in."""
    at_rest = dde.icbc.OperatorBC(
        _domain(problem), lambda x, u, _: _d(u, x, 1), lambda x, _: np.isclose(x[1], 0)
    )
    conditions = [*_fixed_ends(problem), at_rest]
    data = _evolution(problem, lambda x, u: _dd(u, x, 1) - _dd(u, x, 0), conditions)
    return Setup("heat", data, _net(problem, [20] * 3, "normal"), 20000)


def allen_cahn(problem: Problem) -> Setup:
    """The example fixes u = -1 at the ends, which is not this problem, so the net is periodic."""

    def residual(x: Tensor, u: Tensor) -> Tensor:
        return _d(u, x, 1) - equations.ALLEN_CAHN_DIFFUSION * _dd(u, x, 0) - 5 * (u - u**3)

    net = _periodic_net(lambda x: x**2 * torch.cos(np.pi * x))
    return Setup("Allen_Cahn", _evolution(problem, residual, [], (8000, 400, 800)), net, 40000)


def kdv(problem: Problem) -> Setup:
    def residual(x: Tensor, u: Tensor) -> Tensor:
        return _d(u, x, 1) + u * _d(u, x, 0) + equations.KDV_DISPERSION * _d(_dd(u, x, 0), x, 0)

    net = _periodic_net(lambda x: torch.cos(np.pi * x))
    return Setup("Burgers", _evolution(problem, residual, []), net, 15000)


def poisson(problem: Problem) -> Setup:
    def residual(x: Tensor, u: Tensor) -> Tensor:
        return _laplacian(u, x) + equations.poisson_source(x[:, :1], x[:, 1:], torch)

    data = dde.data.PDE(_domain(problem), residual, _dirichlet(problem), 1200, 120)
    return Setup("Poisson_Lshape", data, _net(problem, [50] * 4), 50000)


def helmholtz(problem: Problem) -> Setup:
    """Ten points to a wavelength. The equation is scaled, or it would drown the boundary."""
    k = equations.WAVENUMBER
    side = int(10 * k / (2 * np.pi))
    data = dde.data.PDE(
        _domain(problem),
        lambda x, u: _laplacian(u, x) / k**2 + u,
        _dirichlet(problem),
        side**2,
        4 * side,
    )
    net = _net(problem, [150] * 3, activation="sin")
    return Setup("Helmholtz_Dirichlet_2d", data, net, 5000, [1, 100])


def kovasznay(problem: Problem) -> Setup:
    """As in the example, the pressure is given along the outflow."""

    def residual(x: Tensor, y: Tensor) -> list[Tensor]:
        momentum = [
            y[:, :1] * _d(y, x, 0, i)
            + y[:, 1:2] * _d(y, x, 1, i)
            + _d(y, x, i, 2)
            - equations.KOVASZNAY_VISCOSITY * _laplacian(y, x, i)
            for i in range(2)
        ]
        return [*momentum, _d(y, x, 0, 0) + _d(y, x, 1, 1)]

    outflow = _dirichlet(problem, 2, lambda x, on: on and np.isclose(x[0], 1))
    conditions = [_dirichlet(problem, 0), _dirichlet(problem, 1), outflow]
    data = dde.data.PDE(_domain(problem), residual, conditions, 2601, 400)
    return Setup("Kovasznay_flow", data, _net(problem, [50] * 4, "normal"), 30000)


def oscillator(problem: Problem) -> Setup:
    """The example's 35 points, in proportion to the longer span."""
    return Setup("ode_system", _system(problem, 53), _net(problem, [50] * 3), 20000)


def lorenz(problem: Problem) -> Setup:
    return Setup("Lotka_Volterra", _system(problem, 3000), _net(problem, [64] * 6, "normal"), 50000)


def boundary_layer(problem: Problem) -> Setup:
    """The example's 16 points would miss the layer, so graded ones are added."""
    data = dde.data.PDE(
        _domain(problem),
        lambda x, u: equations.LAYER_WIDTH * _dd(u, x, 0) + _d(u, x, 0) - 1,
        _dirichlet(problem),
        16,
        2,
        anchors=np.geomspace(equations.LAYER_WIDTH / 10, 0.5, 100)[:, None],
    )
    return Setup("Poisson_Dirichlet_1d", data, _net(problem, [50] * 3), 10000)


def disc(problem: Problem) -> Setup:
    def residual(x: Tensor, u: Tensor) -> Tensor:
        return _laplacian(u, x) + equations.disc_source(x[:, :1], x[:, 1:], torch)

    data = dde.data.PDE(_domain(problem), residual, _dirichlet(problem), 1200, 120)
    return Setup("Poisson_Lshape", data, _net(problem, [50] * 4), 50000)


def volterra(problem: Problem) -> Setup:
    """The example has only L-BFGS. A few steps of Adam set the pace of its calls."""

    def residual(t: Tensor, u: Tensor, quadrature: Any) -> Tensor:
        memory = torch.as_tensor(quadrature, dtype=u.dtype) @ u
        return (_d(u, t, 0) + u)[: len(memory)] - memory

    domain = _domain(problem)
    start = dde.icbc.IC(domain, _constant(1), lambda _, on: on)
    data = dde.data.IDE(domain, residual, start, 20, lambda t, s: np.exp(s - t), 10, 2, "uniform")
    return Setup("Volterra_IDE", data, _net(problem, [20] * 3), 50)


def inverse(problem: Problem) -> Setup:
    diffusivity, readings = dde.Variable(2.0), problem.data or {}

    def residual(x: Tensor, u: Tensor) -> Tensor:
        source = (np.pi**2 - 1) * torch.exp(-x[:, 1:]) * torch.sin(np.pi * x[:, :1])
        return _d(u, x, 1) - diffusivity * _dd(u, x, 0) - source

    sensors = np.column_stack([readings["x"], readings["t"]])
    conditions = [*_fixed_ends(problem), dde.icbc.PointSetBC(sensors, readings["u"][:, None])]
    data = dde.data.TimePDE(_domain(problem), residual, conditions, 40, 20, 10, anchors=sensors)
    net = _net(problem, [32] * 3)
    return Setup("diffusion_1d_inverse", data, net, 50000, constants=[diffusivity])


def wave_packet(problem: Problem) -> Setup:
    """No example has this many variables, so the one for two gets more points."""
    d = len(problem.ranges)

    def residual(x: Tensor, u: Tensor) -> Tensor:
        s, m = (x**2).mean(1, keepdim=True), x.sum(1, keepdim=True) / d**0.5
        return _laplacian(u, x) + (-s).exp() * (3 * m.cos() - 4 * (s * m.cos() + m * m.sin()) / d)

    data = dde.data.PDE(_domain(problem), residual, _dirichlet(problem), 2000, 1000, "pseudo")
    return Setup("Poisson_Lshape", data, _net(problem, [50] * 4), 50000)


SETUPS = {
    setup.__name__.replace("_", "-"): setup
    for setup in (burgers, allen_cahn, kdv, poisson, kovasznay, helmholtz, heat, wave,
                  oscillator, lorenz, boundary_layer, disc, volterra, inverse, wave_packet)
}  # fmt: skip


def _d(y: Tensor, x: Tensor, variable: int, unknown: int = 0) -> Tensor:
    return dde.grad.jacobian(y, x, i=unknown, j=variable)


def _dd(y: Tensor, x: Tensor, variable: int, unknown: int = 0) -> Tensor:
    return dde.grad.hessian(y, x, component=unknown, i=variable, j=variable)


def _laplacian(y: Tensor, x: Tensor, unknown: int = 0) -> Tensor:
    return torch.stack([_dd(y, x, axis, unknown) for axis in range(x.shape[1])]).sum(0)


def _domain(problem: Problem) -> Any:
    shapes, ranges = dde.geometry, problem.ranges
    if problem.on_disc:
        return shapes.Disk([0, 0], 1)
    match tuple(ranges):
        case ("t",):
            return shapes.TimeDomain(*ranges["t"])
        case ("x",):
            return shapes.Interval(*ranges["x"])
        case ("x", "t"):
            space, time = shapes.Interval(*ranges["x"]), shapes.TimeDomain(*ranges["t"])
            return shapes.GeometryXTime(space, time)
    box = shapes.Rectangle if len(ranges) == 2 else shapes.Hypercube
    return box(*zip(*ranges.values(), strict=True))


def _constant(value: float) -> Callable[[Any], float]:
    return lambda x: value


def _dirichlet(
    problem: Problem, unknown: int = 0, where: Callable[..., bool] = lambda _, on: on
) -> Any:
    def values(x: Any) -> Any:
        return np.atleast_2d(problem.solution(*x.T))[unknown][:, None]

    return dde.icbc.DirichletBC(_domain(problem), values, where, component=unknown)


def _fixed_ends(problem: Problem) -> list[Any]:
    domain, profile = _domain(problem), PROFILES[problem.name]
    return [
        dde.icbc.DirichletBC(domain, _constant(0), lambda _, on: on),
        dde.icbc.IC(domain, lambda x: profile(x[:, :1]), lambda _, on: on),
    ]


def _evolution(
    problem: Problem,
    residual: Residual,
    conditions: list[Any],
    points: tuple[int, int, int] = (2540, 80, 160),
) -> dde.data.PDE:
    return dde.data.TimePDE(_domain(problem), residual, conditions, *points)


def _system(problem: Problem, points: int) -> dde.data.PDE:
    (rate, start), domain = SYSTEMS[problem.name], _domain(problem)

    def residual(t: Tensor, y: Tensor) -> list[Tensor]:
        return [_d(y, t, 0, i) - side for i, side in enumerate(rate(*y.split(1, dim=1)))]

    conditions = [
        dde.icbc.IC(domain, _constant(value), lambda _, on: on, component=i)
        for i, value in enumerate(start)
    ]
    return dde.data.PDE(domain, residual, conditions, points, 2)


def _net(
    problem: Problem, widths: list[int], draw: str = "uniform", activation: str = "tanh"
) -> torch.nn.Module:
    layers = [len(problem.ranges), *widths, len(problem.unknowns)]
    return dde.nn.FNN(layers, activation, f"Glorot {draw}")


def _periodic_net(profile: Callable[[Tensor], Tensor]) -> torch.nn.Module:
    """A network of period 2 in x that starts from the profile, both by construction."""
    net = dde.nn.FNN([3, 20, 20, 20, 1], "tanh", "Glorot normal")
    net.apply_feature_transform(
        lambda x: torch.cat([torch.cos(np.pi * x[:, :1]), torch.sin(np.pi * x[:, :1]), x[:, 1:]], 1)
    )
    net.apply_output_transform(lambda x, u: profile(x[:, :1]) + x[:, 1:] * u)
    return net
