"""Check that the parts of a model suit each other, whether from a file or from a user."""

from typing import Any

import numpy as np

from fastelm._kernels.arrays import Array, frozen_copy
from fastelm._network.intervals import LEVELS
from fastelm._network.links import LINKS
from fastelm._runtime.checks import check_choice, check_flag, check_number, check_parameter


def checked_fields(model: Any) -> dict[str, Any]:
    """Return the fields that it is to have in another form, or not at all."""
    found: dict[str, Any] = {"takes_offset": check_flag("takes_offset", model.takes_offset)}
    outputs = np.shape(model.output_weights)[1:2]
    if model.classes is not None:
        classes = frozen_copy(model.classes, None)
        if classes.ndim != 1 or len(classes) < 2 or not (classes[:-1] < classes[1:]).all():
            raise ValueError("classes must be two or more distinct labels in sorted order")
        outputs = () if len(classes) == 2 else (len(classes),)
        found.update(classes=classes)
    if outputs == (0,):
        raise ValueError("output_weights must have at least one column")
    check_choice("dtype", model.dtype, ("float64", "float32"))
    check_choice("link", model.link, LINKS if model.classes is None else LINKS[:1])
    sharpness: float | Array
    if model.link == "logit" and np.ndim(model.sharpness):
        sharpness = check_parameter("sharpness", model.sharpness, outputs)
        check_number("sharpness", sharpness.min(), 0, strict=True)
    else:
        sharpness = check_number("sharpness", model.sharpness, 0, strict=True)
    found.update(
        sharpness=sharpness,
        output_weights=check_parameter(
            "output_weights", model.output_weights, (model.n_hidden, *outputs)
        ),
        intercept=check_parameter("intercept", model.intercept, outputs),
    )
    n_outputs = np.size(model.intercept)
    if (grids := model.grids) and not (
        grids.pairs.max() < model.hidden.n_features
        and np.shape(grids.smooth_shares) in ((), (1,), (n_outputs,))
        and np.shape(grids.widths) in ((), (model.hidden.n_features,))
    ):
        raise ValueError("the grids do not match the features or the outputs")
    widths = {"feature_range": model.hidden.n_features, "target_range": n_outputs}
    for name, width in {**widths, "watched_range": model.hidden.n_features}.items():
        # A model that `dataclasses.replace` has given another shape has no use for them.
        fits = np.shape(getattr(model, name)) == (2, width)
        found[name] = check_parameter(name, getattr(model, name)) if fits else None
    if model.intervals and not (model.classes is None and model.intervals.suits(*widths.values())):
        found["intervals"] = None
    fits = np.shape(model.mean_outputs) == (n_outputs,)
    found["mean_outputs"] = check_parameter("mean_outputs", model.mean_outputs) if fits else None
    if model.set_masses is not None:
        found["set_masses"] = check_parameter("set_masses", model.set_masses, LEVELS.shape)
    fits = np.shape(model.baseline)[1:] == (model.hidden.n_features,) and len(model.baseline)
    return found | {"baseline": check_parameter("baseline", model.baseline) if fits else None}
