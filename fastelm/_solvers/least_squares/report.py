"""The report of least squares."""

from dataclasses import dataclass
from typing import ClassVar

from fastelm._runtime.records import public
from fastelm._training.ridge_report import RidgeReport


@public
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LeastSquaresReport(RidgeReport):
    """The report of `LeastSquares`. Its objective is ‖Y - Hβ - c‖² + λ‖β‖².

    For a default fit, `objective` and `history` are held-out losses, as shares of a constant's, and
    the fields about the ridge are those of its largest smooth member.

    Attributes
    ----------
    nodes : str
        For display: how many nodes of each kind were drawn, or "given".
    feature_relevance : ndarray or None
        With ``hidden="auto"``, each feature's chance of entering a new node.
    ridge : float or ndarray
        The λ used; one for each output where several numeric outputs have theirs chosen.
    estimated_error : float or None
        The error rate, or the RMSE, on training rows that were left out: singly, by `groups`, or
        if `ordered` from some time on. With a given ridge, regression has only the latter two.
    block_error : float or None
        Where rows depend on each other, but neither `groups` nor `ordered` says so: the same error
        on later rows, or on new groups.
    method : {"cholesky", "svd"}
    rank : int or None
        The numerical rank of H (centred, with an intercept), with ``ridge=0`` or an SVD.
    ridges, ridge_criterion : ndarray or None
        With ``ridge="auto"``, the candidates and the held-out loss of each.
    precision : {"exact", "fast"}
        The one used. A fit that rounding would not speed up is exact, whatever was asked for.
    rounding_ridge : float or None
        In a fast fit, about how much ridge the rounding adds by itself. If a smaller ridge was
        asked for, `ridge` has been raised to this.
    smooth_gain, grid_gain : float or None
        Where grids were tried: the share of a constant's held-out loss that the smooth nodes
        remove, and the further share that grids do. That is 0 if none were kept.
    held_out_losses : ndarray or None
        That loss before the first round of six grids and after each, as such a share.
    """

    solver: ClassVar[str] = "least_squares"

    rank: int | None = None
    rounding_ridge: float | None = None
