"""The first passes over a store: check its rows, number its classes, and draw a sample."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastcondense.data.partitions import BLOCK_VALUES, Block, Partition, Store, fold, read
from fastcondense.inputs import blocks, dense, encode_labels, max_abs_of

_SAMPLE_MOST, _SAMPLE_LEAST, _SAMPLE_VALUES = 32_768, 256, 2**24
_ROWS_PER_PROTOTYPE, _ROWS_PER_CLASS = 16, 48


class ClassCounts(NamedTuple):
    """Of the rows of positive weight."""

    max_abs: float
    classes: np.ndarray
    sizes: np.ndarray
    weight_sums: np.ndarray


def count_classes(store: Store, names: Any) -> ClassCounts:
    """From here on, the partitions' labels are class numbers."""
    census = store.run(partial(_count, names), _add)
    if census is None:
        raise ValueError("X has no rows of a weight above zero.")
    store.update(partial(_number, census.classes))
    return census


def _count(names: Any, partition: Partition) -> ClassCounts | None:
    def count(block: Block) -> ClassCounts:
        classes, codes = encode_labels(block.labels)
        max_abs = max_abs_of(block.X, names, rows=block.rows)
        return ClassCounts(max_abs, classes, np.bincount(codes), np.bincount(codes, block.weights))

    return fold(map(count, _read_as_stored(partition)), _add)


def _read_as_stored(partition: Partition) -> Iterator[Block]:
    """Blocks that are not made dense can span more values, the sparser they are."""
    X = partition.X
    return read(partition, BLOCK_VALUES * (X.shape[0] * X.shape[1] // max(X.size, 1) or 1))


def _add(a: ClassCounts, b: ClassCounts) -> ClassCounts:
    classes, codes = encode_labels(np.concatenate([a.classes, b.classes]))
    sizes = np.bincount(codes, np.concatenate([a.sizes, b.sizes])).astype(np.int64)
    weight_sums = np.bincount(codes, np.concatenate([a.weight_sums, b.weight_sums]))
    return ClassCounts(max(a.max_abs, b.max_abs), classes, sizes, weight_sums)


def _number(classes: np.ndarray, partition: Partition) -> Partition:
    if partition.labels is None:
        return partition
    codes = np.zeros(len(partition.labels), np.min_scalar_type(len(classes)))
    for block in blocks(codes[:, None]):
        counted = slice(None) if partition.weights is None else partition.weights[block] > 0
        own, own_codes = encode_labels(partition.labels[block][counted])
        codes[block][counted] = classes.searchsorted(own)[own_codes]
    return partition._replace(labels=codes)


def draw_sample(
    store: Store, census: ClassCounts, counts: np.ndarray, rng: np.random.Generator
) -> Block:
    """A stratified sample with enough rows to seed so many prototypes in each class.

    Its size does not grow with the store's. Its weights make up for the rows left out.
    """
    size = max(min(_SAMPLE_MOST, _SAMPLE_VALUES // store.shape[1]), _SAMPLE_LEAST)
    # Very wide rows are dear, so each prototype gets fewer.
    each = np.clip(4 * _SAMPLE_VALUES / (counts.sum() * store.shape[1]), 2, _ROWS_PER_PROTOTYPE)
    quotas = np.maximum(each * counts + _ROWS_PER_CLASS, size * census.sizes / census.sizes.sum())
    probabilities = np.minimum(quotas / census.sizes, 1)
    parts = store.run(partial(_draw, probabilities, int(rng.integers(2**63))), list.__add__)
    return Block(*map(np.concatenate, zip(*parts, strict=True)))


def _draw(probabilities: np.ndarray, seed: int, partition: Partition) -> list[Block]:
    rng, parts = np.random.default_rng([seed, partition.first_row]), []
    for X, labels, weights, rows in _read_as_stored(partition):
        kept = np.flatnonzero(rng.random(len(rows)) < probabilities[labels])
        parts.append(
            Block(
                dense(X[kept]),
                labels[kept],
                weights[kept] / probabilities[labels[kept]],
                rows[kept],
            )
        )
    return parts
