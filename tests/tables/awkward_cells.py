"""The table of the format 2 fixture `model_table_awkward`, whose cells are read otherwise today."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd

ROWS = np.arange(240)


def cycled(*cells):
    return pd.Series([cells[row % len(cells)] for row in ROWS], dtype=object)


DECLARED = ["lot", "account", "day", "zoned", "padded"]
AWKWARD = pd.DataFrame(
    {
        "gene": cycled("AA", "Aa", "aa", "b", "?", None, "True"),
        "lot": cycled("1_12", "11_2", "1e3", "1000", "5"),
        "account": cycled(*(Decimal(10**18 + 100 * step) for step in range(11))),
        "day": cycled(*(dt.date(2021, 1, day) for day in (1, 2, 3))),
        "zoned": pd.date_range("2021-01-01", periods=4, tz="Europe/Berlin")[ROWS % 4],
        "padded": cycled("07", "7", "007", "8", "1.10", "1.1"),
        "tenths": pd.Categorical((ROWS % 13 / 10).astype("f4")),
        "amount": [f"{row * 4.5:,.2f}" if row % 50 else "1_5" for row in ROWS],
        "typed": [f"2021-01-{row % 28 + 1:02}" if row % 17 else "10 Jun 2022" for row in ROWS],
        "offices": [f"2021-03-{row % 9 + 1:02}T10:00+0{row % 7}:00" for row in ROWS],
        "fixed": pd.date_range("2021-01-01", periods=240, freq="7h", tz="+05:30"),
        "grade": pd.Categorical.from_codes(ROWS % 3, list("cab"), ordered=True),
    }
)
LATER = AWKWARD[:12].assign(gene=["aA", "n/a", "1"] * 4, lot=["1_1_2", "1E3", "9"] * 4)
