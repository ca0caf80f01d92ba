"""Standard noise-free test functions for surrogates, each on the unit cube."""

import numpy as np


def _within(U: np.ndarray, *ranges: tuple[float, float]) -> np.ndarray:
    low, high = np.transpose(ranges)
    return (low + U * (high - low)).T


def branin(U: np.ndarray) -> np.ndarray:
    a, b = _within(U, (-5, 10), (0, 15))
    return (
        (b - 5.1 / (4 * np.pi**2) * a**2 + 5 / np.pi * a - 6) ** 2
        + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a)
        + 10
    )


def ishigami(U: np.ndarray) -> np.ndarray:
    a, b, c = np.pi * (2 * U.T - 1)
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def borehole(U: np.ndarray) -> np.ndarray:
    ranges = (0.05, 0.15), (100, 5e4), (63070, 115600), (990, 1110), (63.1, 116), (700, 820)
    bore, reach, upper, top, lower, bottom, length, conductivity = _within(
        U, *ranges, (1120, 1680), (9855, 12045)
    )
    logs = np.log(reach / bore)
    resistance = 1 + 2 * length * upper / (logs * bore**2 * conductivity) + upper / lower
    return 2 * np.pi * upper * (top - bottom) / (logs * resistance)


def hartmann(U: np.ndarray) -> np.ndarray:
    steepness = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centres = [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
    return -np.exp(-(steepness * (U[:, None] - np.divide(centres, 1e4)) ** 2).sum(axis=2)) @ [
        1,
        1.2,
        3,
        3.2,
    ]


def franke(U: np.ndarray) -> np.ndarray:
    a, b = 9 * U.T
    return (
        0.75 * np.exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4)
        + 0.75 * np.exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
        + 0.5 * np.exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4)
        - 0.2 * np.exp(-((a - 4) ** 2) - (b - 7) ** 2)
    )


def piston(U: np.ndarray) -> np.ndarray:
    ranges = (
        (30, 60),
        (0.005, 0.02),
        (0.002, 0.01),
        (1000, 5000),
        (9e4, 11e4),
        (290, 296),
        (340, 360),
    )
    mass, area, start, spring, pressure, outside, inside = _within(U, *ranges)
    force, gas = (
        pressure * area + 19.62 * mass - spring * start / area,
        pressure * start * outside / inside,
    )
    volume = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * gas) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * gas / volume**2))


def friedman(U: np.ndarray) -> np.ndarray:
    """Five of its ten inputs are idle."""
    return 10 * np.sin(np.pi * U[:, 0] * U[:, 1]) + 20 * (U[:, 2] - 0.5) ** 2 + U[:, 3:5] @ [10, 5]


def sobol_g(U: np.ndarray) -> np.ndarray:
    """It has a kink in each input."""
    damping = np.array([0, 1, 4.5, 9])
    return ((np.abs(4 * U - 2) + damping) / (1 + damping)).prod(axis=1)


def robot_arm(U: np.ndarray) -> np.ndarray:
    return np.abs((U[:, 3:] * np.exp(2j * np.pi * np.cumsum(U[:, :3], axis=1))).sum(axis=1))


# With their numbers of inputs. The defaults were tuned on the first group only.
TUNED = {branin: 2, ishigami: 3, borehole: 8, hartmann: 6, franke: 2, piston: 7}
SET_ASIDE = {friedman: 10, sobol_g: 4, robot_arm: 6}
