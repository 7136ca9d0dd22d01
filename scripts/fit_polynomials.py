"""Prints the tables of lib/ops/math. Coefficients have the lowest power first."""

import math
from collections.abc import Callable
from decimal import Decimal, getcontext

import numpy as np

Function = Callable[[float], float]

SAMPLES = 4000
ROUNDS = 200
DIGITS = 400
CHUNK_BITS, CHUNKS = 26, 45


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


def interpolate(
    name: str, function: Callable[[Decimal], Decimal], span: tuple[float, float], count: int
) -> None:
    """For float64: the polynomial through Chebyshev's nodes, by Newton's divided differences."""
    low, high = span
    cosines = [math.cos((k + 0.5) * math.pi / count) for k in range(count)]
    nodes = [Decimal(low + (high - low) * (1 - cosine) / 2) for cosine in cosines]
    slopes = [function(node) for node in nodes]
    for order in range(1, count):
        for k in reversed(range(order, count)):
            slopes[k] = (slopes[k] - slopes[k - 1]) / (nodes[k] - nodes[k - order])
    terms: list[Decimal] = []
    for node, slope in zip(nodes[::-1], slopes[::-1], strict=True):
        terms = [a - node * b for a, b in zip([slope, *terms], [*terms, Decimal(0)], strict=True)]
    print(f"static const double {name}[] = {{{', '.join(repr(float(t)) for t in terms)}}};")


def atan_ratio(z: Decimal) -> Decimal:
    """atan(x) / x, where z is the square of x."""
    return sum(((-z) ** k / (2 * k + 1) for k in range(DIGITS)), Decimal(0))


def print_wide_tables() -> None:
    getcontext().prec = DIGITS
    pi = 16 * atan_ratio(Decimal(1) / 25) / 5 - 4 * atan_ratio(Decimal(1) / 239**2) / 239

    def erf_ratio(z: Decimal) -> Decimal:
        series = sum((-z) ** k / (math.factorial(k) * (2 * k + 1)) for k in range(DIGITS))
        return 2 / pi.sqrt() * series

    def scaled_erfc(t: Decimal) -> Decimal:
        x = 2 * (1 + t) / (1 - t)
        return (1 - x * erf_ratio(x * x)) * (x * x).exp()

    interpolate("wide_erf_terms", lambda z: erf_ratio(z) - 1, (0, 1), 13)
    interpolate("wide_erfc_terms", scaled_erfc, (-1 / 3, 1 / 2), 17)
    interpolate("atan_terms", lambda z: (atan_ratio(z) - 1) / z, (0, 0.4375**2), 12)
    chunks = (int(2 / pi * 2 ** (CHUNK_BITS * (k + 1))) % 2**CHUNK_BITS for k in range(CHUNKS))
    print(f"static const int32_t two_over_pi[] = {{{', '.join(map(hex, chunks))}}};")


def print_approximate_tables() -> None:
    def log_odds(z: float) -> float:
        tail = math.erfc(math.sqrt(z))
        return math.log2((2 - tail) / tail) / math.sqrt(z)

    def slope(z: float) -> float:
        tail = math.erfc(math.sqrt(z))
        return math.sqrt(z) * tail * (2 - tail)

    def even_part(z: float) -> float:
        return math.sqrt(z) / math.tanh(math.sqrt(z) * math.log(2) / 2)

    fit("quotient_terms", even_part, math.sqrt, (0, 0.25), 2)
    fit("power_terms", lambda f: 2 * (2**f - 1) / f, lambda f: abs(f) / 2**f, (-0.5, 0.5), 5)
    fit("odds_terms", log_odds, slope, (0, 16), 7)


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
    print_wide_tables()
    print_approximate_tables()


if __name__ == "__main__":
    main()
