"""Choose the columns' units, by how well a row's nearest neighbour then tells its class."""

import numpy as np

from fastcondense.data.memory import MemoryDataset
from fastcondense.data.moments import column_moments
from fastcondense.inputs import max_abs_of
from fastcondense.search.metric import Metric

_SAMPLE_VALUES, _SAMPLE_LEAST, _SAMPLE_MOST = 2**18, 1536, 4096
_EVIDENCE = 2.0  # Standard errors by which a scaling must beat the favourite.


def standardized(rows: MemoryDataset) -> Metric:
    mean, variance = column_moments(rows.X, rows.weights)
    return _dividing_by("standardized", mean, np.sqrt(variance), rows)


def best_scaling(rows: MemoryDataset) -> Metric:
    size = np.clip(_SAMPLE_VALUES // rows.X.shape[1], _SAMPLE_LEAST, _SAMPLE_MOST)
    sample = rows[: max(size, 4 * rows.n_classes)]
    favourite, *rivals = _candidates(rows, sample)
    training, validation = sample.hold_out(1 / 3, len(sample))
    if not len(validation) or rows.n_classes == 1 or rows.X.shape[1] == 1:
        return favourite
    weights = validation.weights * rows.class_weights[validation.codes]

    def hits(metric: Metric, validation: MemoryDataset) -> np.ndarray:
        mapped = validation.with_points(metric.transform(validation.X))
        points = metric.transform(training.X)
        mapped.max_abs = max(mapped.max_abs, max_abs_of(points))
        return training.codes[mapped.index(len(training)).assign(points)] == validation.codes

    right = hits(favourite, validation)
    best, most, missed = favourite, 0.0, np.flatnonzero(~right)
    if _clear_gain(weights[missed]) <= 0:  # Even to mend every error would be no evidence.
        return favourite
    for rival in rivals:
        won = weights[missed[hits(rival, validation[missed])]]
        if _clear_gain(won) <= most:  # It need not be tried on the other rows.
            continue
        lost = weights[right & ~hits(rival, validation)]
        if (gain := _clear_gain(np.append(won, -lost))) > most:
            best, most = rival, gain
    return best


def _clear_gain(changes: np.ndarray) -> float:
    """The weight of the rows won, less that of those lost, less what chance could give."""
    return changes.sum() - _EVIDENCE * np.sqrt(np.square(changes).sum())


def _candidates(rows: MemoryDataset, sample: MemoryDataset) -> list[Metric]:
    """Scalings, the favourite first. All but "uniform" are blind to each column's units."""
    deviations = np.sqrt(column_moments(rows.X, rows.weights)[1])
    places = (np.array([0, 0.1, 0.5, 0.9, 1]) * (len(sample) - 1)).astype(int)
    least, low, median, high, most = np.sort(sample.X, axis=0)[places].astype(np.float64)
    ranges = np.maximum(most - least, deviations)
    spreads = np.where(high > low, (high - low) / 2.56, deviations)  # A normal column's deviation.
    by_deviation = _dividing_by("standardized", median, deviations, rows)
    uniform = np.where(deviations > 0, spreads.max(), 0)
    others = [
        _dividing_by("robust", median, spreads, rows),
        _dividing_by("uniform", median, uniform, rows),
    ]
    varying = np.sort(ranges[high > low])
    if len(varying) < 3 or np.isclose(varying, varying[len(varying) // 2], 0.02, 0).mean() < 0.6:
        return [by_deviation, _dividing_by("range", median, ranges, rows), *others]
    # Most columns span one range, as pixels do. Those that seldom vary are not to be magnified.
    ranges[high == low] = np.maximum(ranges, varying[len(varying) // 2])[high == low]
    return [_dividing_by("range", median, ranges * (deviations > 0), rows), by_deviation, *others]


def _dividing_by(name: str, centre: np.ndarray, widths: np.ndarray, rows: MemoryDataset) -> Metric:
    """A column that does not vary is ignored."""
    usable = widths > np.finfo(rows.X.dtype).tiny
    scale = np.divide(1, widths, out=np.zeros(len(widths)), where=usable)
    return Metric(name, *(part.astype(rows.X.dtype).astype(np.float64) for part in (centre, scale)))
