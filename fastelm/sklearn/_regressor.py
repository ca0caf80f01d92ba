"""The estimator for numbers."""

from typing import Any, Self

from fastelm._data.storage import gather
from fastelm._kernels.arrays import Array
from fastelm._runtime.extras import needs_extra
from fastelm._solvers import LOG_FAMILIES
from fastelm.sklearn._base import Predictor, can_stream

with needs_extra("sklearn", "scikit-learn"):
    from sklearn.base import RegressorMixin
    from sklearn.utils.metaestimators import available_if


class ELMRegressor(RegressorMixin, Predictor):
    """An ELM for regression. The parameters are those of `fastelm.fit`; `random_state` is `rng`.

    Attributes
    ----------
    model_ : fastelm.Model
    feature_importances_ : ndarray

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> fastelm.sklearn.ELMRegressor(random_state=0).fit(X, X[:, 1]).feature_importances_.round()
    array([0., 1.])
    """

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        offset: Any = None,
        validation: Any = None,
    ) -> Self:
        X, y, sample_weight, groups, offset = gather(X, y, sample_weight, groups, offset)
        options = {"accept_sparse": self._sparse_form(), "multi_output": True, "y_numeric": True}
        self._fit(
            *self._validated(X, y, sample_weight, **options),
            groups,
            offset,
            validation,
            task="regression",
        )
        return self

    @available_if(can_stream)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to those of earlier calls, or of `fit`.

        After `fit`, it keeps the loss, the grids, the report and the intervals, and learns late
        levels and classes. It goes on from made-up rows in place of those of `fit`, but keeps its
        own. On a layer that you size or give, "auto" goes on by least squares instead.

        Started here, "auto" and least squares are a `fastelm.Stream`, which draws new nodes at each
        call until 5,000 rows have come. For the other solvers, the first call is a `fit`.

        With `ordered=True` it must follow a `fit`, and then chooses its ridge by single rows. The
        solver, the nodes and `intercept` cannot change between calls.
        """
        options = {"reset": not hasattr(self, "model_"), "multi_output": True, "y_numeric": True}
        self._update(*self._validated(X, y, sample_weight, **options), task="regression")
        return self

    def predict_interval(
        self, X: Any, coverage: float = 0.9, offset: Any = None
    ) -> tuple[Array, Array]:
        """Return (low, high), as `fastelm.Model.predict_interval` does."""
        low, high = self._asked("predict_interval", X, offset, coverage)
        return low, high

    def predict_quantiles(self, X: Any, levels: Any, offset: Any = None) -> Array:
        """Return a column for each level, as `fastelm.Model.predict_quantiles` does."""
        quantiles: Array = self._asked("predict_quantiles", X, offset, levels)
        return quantiles

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Return R²."""
        return self._score("r2_score", X, y, sample_weight, offset)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = getattr(self.solver, "family", self.solver) in LOG_FAMILIES
        return tags
