"""Fit one column, and see how it was read."""

import warnings

import numpy as np
import pandas as pd

import fastelm


def fit(X, y=None, **options):
    y = np.arange(len(X)) % 7 + 0.5 if y is None else y
    return fastelm.fit(X, y, **{"n_hidden": 10, "hidden": "normal", "rng": 0} | options)


def encoder_of(cells, y=None, **options):
    return fit(pd.DataFrame({"a": cells}), y, encode=True, **options).hidden.encoder


def features(encoder, cells):
    found = encoder.transform(pd.DataFrame({"a": cells}))
    return pd.DataFrame(found, columns=encoder.feature_names)


def assert_read_as(typed, clean):
    """The typed cells give the features that the clean ones do, and each passes for the other."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*taken as blank")
        encoder, expected = encoder_of(typed), features(encoder_of(clean), clean)
    for cells in (typed, clean):
        pd.testing.assert_frame_equal(features(encoder, cells), expected, atol=1e-9)


def by_level(levels, n_rows=600, noise=0.1):
    """Return cells, and a y that differs between any two of the levels."""
    rng = np.random.default_rng(0)
    places = np.arange(n_rows) % len(levels)
    y = rng.permutation(len(levels))[places] + rng.normal(0, noise, n_rows)
    return [levels[place] for place in places], y


def n_apart(encoder, cells):
    return len(features(encoder, cells).drop_duplicates())
