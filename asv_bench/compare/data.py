"""Read the public data sets under --data: CSV files with a header and the label last."""

from pathlib import Path

import numpy as np

REGRESSION = (
    "abalone",
    "airfoil",
    "california_housing",
    "concrete",
    "kin8nm",
    "power_plant",
    "wine_quality_red",
    "wine_quality_white",
)
CLASSIFICATION = ("letter", "magic", "pendigits", "phoneme", "satimage", "segment", "spambase")


def read(data: Path, name: str, *, labels: bool = False) -> tuple[np.ndarray, np.ndarray]:
    path = next(data.glob(f"*/{name}.csv"), None)
    if path is None:
        raise SystemExit(f"{name}.csv is in no subfolder of {data}")
    table = np.loadtxt(path, delimiter=",", skiprows=1, dtype=str)
    return table[:, :-1].astype(float), table[:, -1].astype(str if labels else float)


def rmse(predicted: np.ndarray, y: np.ndarray) -> float:
    return float(np.sqrt(np.mean((predicted - y) ** 2)))
