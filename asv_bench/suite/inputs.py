"""Seeded synthetic data and layers."""

import numpy as np

import fastelm


def regression(n_samples: int, n_features: int) -> tuple[np.ndarray, np.ndarray]:
    """Standard normal features, and a smooth non-linear target with noise."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_samples, n_features))
    first, second = rng.standard_normal((2, n_features)) / np.sqrt(n_features)
    return X, np.sin(2 * (X @ first)) + 0.5 * (X @ second) + 0.1 * rng.standard_normal(n_samples)


def uniform_layer(
    n_features: int, n_hidden: int, activation: str = "sigmoid"
) -> fastelm.HiddenLayer:
    rng = np.random.default_rng(1)
    return fastelm.HiddenLayer(
        rng.uniform(-1, 1, (n_features, n_hidden)), rng.uniform(-1, 1, n_hidden), activation
    )


def sigmoid_input(size: int, dtype: str = "float64") -> np.ndarray:
    return np.random.default_rng(2).normal(0, 4, size).astype(dtype)


def hidden_columns(n_samples: int, n_hidden: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns of H, one a row, and the target."""
    X, y = regression(n_samples, 20)
    layer = uniform_layer(20, n_hidden)
    return fastelm.sigmoid(layer.weights.T @ X.T + layer.bias[:, None]), y


def heavy_tailed(
    n_samples: int, n_hidden: int
) -> tuple[np.ndarray, np.ndarray, fastelm.HiddenLayer]:
    """The regression data with Student-t noise added, and a layer for it."""
    X, y = regression(n_samples, 20)
    noise = 0.2 * np.random.default_rng(3).standard_t(2, n_samples)
    return X, y + noise, uniform_layer(20, n_hidden)


def ordered_classes(n_samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Twenty features, and three classes cut from a noisy linear score."""
    rng = np.random.default_rng(4)
    X = rng.standard_normal((n_samples, 20))
    score = X @ rng.standard_normal(20) / np.sqrt(20) + 0.3 * rng.standard_normal(n_samples)
    return X, np.digitize(score, [-0.5, 0.5])


def for_task(task: str, n_samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Eight features, and the regression target or three classes cut from it."""
    X, y = regression(n_samples, 8)
    return X, y if task == "regression" else np.digitize(y, [-0.5, 0.5])


def clusters(n_samples: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Twenty features, and a cloud of rows for each class."""
    rng = np.random.default_rng(6)
    y = rng.integers(n_classes, size=n_samples)
    return rng.standard_normal((n_classes, 20))[y] + 0.7 * rng.standard_normal((n_samples, 20)), y


def raw_table(n_samples: int) -> tuple[np.ndarray, np.ndarray]:
    """An object array of five numbers with blanks, and two categories that add to the target."""
    X, y = regression(n_samples, 5)
    rng = np.random.default_rng(7)
    X[rng.random(X.shape) < 0.05] = np.nan
    codes = rng.integers((5, 300), size=(n_samples, 2))
    table = np.hstack([X.astype(object), np.char.add("level ", codes.astype(str)).astype(object)])
    return table, y + np.sin(codes).sum(axis=1)


def for_family(family: str, n_samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Twenty features, and outcomes whose log odds or log mean is the regression target."""
    X, y = regression(n_samples, 20)
    rng, mean = np.random.default_rng(8), np.exp(y)
    outcomes = {
        "logistic": rng.random(n_samples) < mean / (1 + mean),
        "poisson": rng.poisson(mean),
        "gamma": rng.gamma(2, mean / 2),
    }
    return X, outcomes[family]


def wide(n_features: int) -> tuple[np.ndarray, np.ndarray]:
    """5,000 rows, in which two dozen features matter."""
    rng = np.random.default_rng(9)
    X = rng.standard_normal((5000, n_features))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3:23].sum(axis=1) / 4
    return X, y + 0.3 * rng.standard_normal(len(X))


def named_items(n_samples: int) -> tuple[dict[str, list[str]], np.ndarray]:
    """Names of five words out of 2,000, which add to the target, and a weight with its unit."""
    rng = np.random.default_rng(10)
    words = np.array(["".join(word) for word in rng.choice(list("aeioklmnprst"), (2000, 6))])
    picks, grams = rng.zipf(1.3, (n_samples, 5)) % 2000, rng.integers(900, size=n_samples)
    table = {"name": list(map(" ".join, words[picks])), "weight": [f"{g} g" for g in grams]}
    y = rng.standard_normal(2000)[picks].sum(axis=1) + grams / 300
    return table, y + 0.5 * rng.standard_normal(n_samples)
