"""scikit-learn estimators.

The settings of a solver or a `RandomNodes` are nested parameters, so a search can range over
``solver__ridge`` or ``hidden__activation``.
"""

from fastelm.sklearn._classifier import ELMClassifier
from fastelm.sklearn._regressor import ELMRegressor
from fastelm.sklearn._transformer import HiddenLayerTransformer

__all__ = ["ELMClassifier", "ELMRegressor", "HiddenLayerTransformer"]

for _estimator in (ELMClassifier, ELMRegressor, HiddenLayerTransformer):
    _estimator.__module__ = __name__  # which pickles then name
