"""Read the public data sets under --data: CSV files with a header and the label last."""

from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split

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


def split(X: np.ndarray, y: np.ndarray, seed: int) -> list[np.ndarray]:
    """X_train, X_test, y_train, y_test: 70/30, stratified for text labels."""
    strata = y if y.dtype.kind == "U" else None
    return train_test_split(X, y, test_size=0.3, random_state=seed, stratify=strata)


def rmse(predicted: np.ndarray, y: np.ndarray) -> float:
    return float(np.sqrt(np.mean((predicted - y) ** 2)))


# The node counts of Liu and Tian, and the accuracy in % of a NumPy prototype given the class order.
PAPER_SETS = {
    "iris": (3, 96.8),
    "wine": (10, 96.2),
    "pima": (2, 76.5),
    "wisconsin": (1, 95.9),
    "heart": (2, 84.3),
    "balance": (3, 91.5),
    "haberman": (2, 73.9),
    "user_knowledge": (4, 95.2),
}
