import numpy as np
import pandas as pd


def houses(n_rows=1200, seed=0):
    """A raw table with a column of each kind, and prices whose noise has a spread of 0.3."""
    rng = np.random.default_rng(seed)
    town, code = rng.integers(40, size=n_rows), rng.integers(6, size=n_rows)
    area, garden = rng.lognormal(4, 0.5, n_rows).round(1), rng.random(n_rows) < 0.4
    hours = rng.integers(3 * 8760, size=n_rows)
    frame = pd.DataFrame(
        {
            "town": [f"Town {chr(65 + t % 26)}{'ßé'[t // 26]}" for t in town],
            "code": 100 * code + 7,
            "area": np.where(rng.random(n_rows) < 0.05, np.nan, area),
            "garden": garden,
            "sold": pd.Timestamp("2021-01-01") + pd.to_timedelta(hours, "h"),
            "wait": pd.to_timedelta(rng.integers(90, size=n_rows), "D"),
            "heating": rng.choice(np.array(["gas", "oil", "wood", None]), n_rows),
        }
    )
    effects = np.sin(town**2) + np.array([0, 1, -1, 0.5, 2, -2])[code] + garden
    rhythm = np.sin(2 * np.pi * hours / 24) + np.cos(2 * np.pi * hours / 8766)
    return frame, effects + np.log(area) + rhythm + 0.3 * rng.standard_normal(n_rows)
