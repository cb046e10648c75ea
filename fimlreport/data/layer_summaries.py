"""An auxiliary layer of any size, as a few columns that every method can hold: what it predicts of each outcome."""

from dataclasses import replace

import numpy as np

from fimlreport.data.design import model_design
from fimlreport.data.panel import Panel
from fimlreport.data.roles.auxiliaries import MOST_ADDED
from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array
from fimlreport.engine.borrowing.kernel import learn_kernel
from fimlreport.engine.borrowing.prediction import held_out_predictions
from fimlreport.engine.borrowing.scores import COMPARED, Scores, completed_scores, component_tests, layer_scores
from fimlreport.engine.borrowing.working_model import WorkingModel
from fimlreport.engine.inference.small_samples import HANDFUL
from fimlreport.engine.linalg.batched import orthonormalise
from fimlreport.notes import counted, info, listed, warning

VALUES_PER_SUMMARY = 10  # of the outcome with fewest, since each summary costs every outcome a slope
SELECTIVE = 0.01  # the p-value under which a component goes with being missing
MOST_SELECTIVE = 3


def with_layer_summaries(panel: Panel) -> Panel:
    """Add to the auxiliaries what the layers predict of each incomplete outcome, and what goes with its absence."""
    layers = listed(panel.auxiliary_layers)
    x = orthonormalise(model_design(panel).x)[0]
    by_visit = (values for layer in panel.auxiliary_layers.values() for values in layer.swapaxes(0, 1))
    scores = [each for values in by_visit if (each := layer_scores(values[:, panel.origin], x)).values.any()]
    predictions = _predictions(panel, scores, x)
    if not predictions:
        message = f"The auxiliary {layers} is not used: too few participants have both it and an outcome."
        return replace(panel, notes=(*panel.notes, warning("unused_auxiliary", message)))
    components = _selective_components(panel, scores, x)
    names = [panel.slot_names[slot] for slot in predictions]
    features = counted(sum(map(len, panel.auxiliary_layers.values())), "feature")
    message = f"The auxiliary {layers} ({features}) entered as what it predicts of {listed(names)}, by a kernel"
    message += " regression in which no participant's own value counts"
    if components:
        message += f", and as {counted(len(components), 'principal component')} on which those who lack values differ"
    columns = {f"{name} from {layers}": each for name, each in zip(names, predictions.values(), strict=True)}
    columns |= {f"component {place + 1} from {layers}": each for place, each in enumerate(components)}
    added = {title: Variable(title, each[:, None], is_derived=True) for title, each in columns.items()}
    note = info("layer_summaries", f"{message}.")
    return replace(panel, auxiliary=panel.auxiliary | added, notes=(*panel.notes, note))


def _selective_components(panel: Panel, scores: list[Scores], x: Array) -> list[Array]:
    """Return the leading components (n,) that go with lacking a slot, overall or differently by the predictors.

    A few outcomes cannot show how far to trust such a component, and shrinking its slope would leave their bias.
    """
    patterns = np.unique(~panel.seen, axis=1).T
    found = []
    for each in scores:
        leading = each.values[:, :COMPARED]
        own = x[each.has]
        tests = [component_tests(leading[each.has], own, own * lacks[each.has, None]) for lacks in patterns]
        p_values = np.fmin.reduce(tests) * len(patterns)
        found += [
            (p_values[k], np.where(each.has, leading[:, k], np.nan)) for k in np.flatnonzero(p_values < SELECTIVE)
        ]
    return [values for _, values in sorted(found, key=lambda pair: pair[0])[:MOST_SELECTIVE]]


def _predictions(panel: Panel, scores: list[Scores], x: Array) -> dict[int, Array]:
    """Return predictions (n,) by slot, with NaN for those who have none of the layers."""
    has = np.any([each.has for each in scores], axis=0) & np.ones(len(x), bool)
    y = np.where(has, panel.y.T, np.nan)
    counts = np.count_nonzero(~np.isnan(y), axis=1)
    usable = (counts >= x.shape[1] + HANDFUL) & (np.fmin.reduce(y, axis=1) < np.fmax.reduce(y, axis=1))
    if not usable.any():
        return {}
    anyone = np.asarray(~np.isnan(y[usable]).all(axis=0))
    everyone = WorkingModel.plain(x, np.ones((1, len(x))))
    z = learn_kernel(completed_scores(scores, x), y[usable], everyone.among(anyone))[0].z
    wanting = usable & (counts < has.sum())
    slots = np.flatnonzero(wanting if wanting.any() else usable).tolist()
    fits = {slot: held_out_predictions(z, everyone, y[slot]) for slot in slots}
    ranked = sorted(slots, key=lambda slot: -fits[slot][1])
    most = min(counts[slots].min() // VALUES_PER_SUMMARY, MOST_ADDED // 2)
    kept = ranked[:1] + [slot for slot in ranked[1:most] if fits[slot][1] > 0]
    return {slot: np.where(has, fits[slot][0], np.nan) for slot in sorted(kept)}
