"""Prints the polynomial coefficients of lib/ops/math/functions.c, lowest power first."""

import math
from collections.abc import Callable

import numpy as np

Function = Callable[[float], float]

SAMPLES = 4000
ROUNDS = 200


def fit(
    name: str, function: Function, weight: Function, span: tuple[float, float], count: int
) -> None:
    """Minimises the largest weighted error, by Lawson's reweighted least squares.

    Each coefficient is rounded to float32 before the higher ones are fitted again around it.
    """
    low, high = span
    angles = (np.arange(SAMPLES) + 0.5) * math.pi / SAMPLES
    x = low + (high - low) * (1 - np.cos(angles)) / 2
    weights = np.array([weight(value) for value in x])
    rest = np.array([function(value) for value in x]) * weights
    basis = np.vander(x, count, increasing=True) * weights[:, None]
    coefficients = []
    for power in range(count):
        free, emphasis = basis[:, power:], np.ones(SAMPLES)
        for _ in range(ROUNDS):
            root = np.sqrt(emphasis)
            solution = np.linalg.lstsq(free * root[:, None], rest * root, rcond=None)[0]
            emphasis *= np.abs(free @ solution - rest)
            emphasis /= emphasis.sum()
        coefficients.append(float(np.float32(solution[0])))
        rest -= coefficients[-1] * basis[:, power]
    listed = ", ".join(f"{value:.9g}" for value in coefficients)
    print(f"static const double {name}[] = {{{listed}}};")


def main() -> None:
    fit(
        "exp_terms",
        lambda r: (math.expm1(r) - r) / r**2,
        lambda r: r**2 / abs(math.expm1(r)),
        (-0.3467, 0.3467),
        5,
    )
    fit(
        "log_terms",
        lambda z: 2 * (math.atanh(z**0.5) / z**0.5 - 1) / z,
        lambda z: z,
        (0, 0.02944),
        3,
    )
    fit("tanh_terms", lambda z: (math.tanh(z**0.5) / z**0.5 - 1) / z, lambda z: z, (0, 0.625**2), 5)
    fit("erf_terms", lambda z: math.erf(z**0.5) / z**0.5 - 1, lambda _: 1, (0, 1), 7)
    fit("erfc_terms", lambda t: math.log(math.erfc(1 + t)), lambda t: math.erfc(1 + t), (0, 3), 7)


if __name__ == "__main__":
    main()
