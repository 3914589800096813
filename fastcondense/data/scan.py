"""The first passes over a store: check its rows, number its classes, and draw a sample."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastcondense.data.partitions import BLOCK_VALUES, Block, Partition, Store, fold, read
from fastcondense.inputs import blocks, dense, encode_labels, reach_of

_SAMPLE_MOST, _SAMPLE_LEAST, _SAMPLE_VALUES = 32_768, 256, 2**24
_ROWS_A_PROTOTYPE, _ROWS_A_CLASS = 16, 48


class Census(NamedTuple):
    """Of the rows of positive weight."""

    reach: float
    classes: np.ndarray
    sizes: np.ndarray
    masses: np.ndarray


def take_census(store: Store, names: Any) -> Census:
    """From here on, the partitions' labels are class numbers."""
    census = store.run(partial(_count, names), _add)
    if census is None:
        raise ValueError("X has no rows of a weight above zero.")
    store.update(partial(_number, census.classes))
    return census


def _count(names: Any, partition: Partition) -> Census | None:
    def count(block: Block) -> Census:
        classes, numbers = encode_labels(block.labels)
        reach = reach_of(block.X, names, rows=block.rows)
        return Census(reach, classes, np.bincount(numbers), np.bincount(numbers, block.weights))

    return fold(map(count, _read_as_stored(partition)), _add)


def _read_as_stored(partition: Partition) -> Iterator[Block]:
    """Blocks that are not made dense can span more values, the sparser they are."""
    X = partition.X
    return read(partition, BLOCK_VALUES * (X.shape[0] * X.shape[1] // max(X.size, 1) or 1))


def _add(a: Census, b: Census) -> Census:
    classes, numbers = encode_labels(np.concatenate([a.classes, b.classes]))
    sizes = np.bincount(numbers, np.concatenate([a.sizes, b.sizes])).astype(np.int64)
    masses = np.bincount(numbers, np.concatenate([a.masses, b.masses]))
    return Census(max(a.reach, b.reach), classes, sizes, masses)


def _number(classes: np.ndarray, partition: Partition) -> Partition:
    if partition.labels is None:
        return partition
    numbers = np.zeros(len(partition.labels), np.min_scalar_type(len(classes)))
    for block in blocks(numbers[:, None]):
        counted = slice(None) if partition.weights is None else partition.weights[block] > 0
        own, own_numbers = encode_labels(partition.labels[block][counted])
        numbers[block][counted] = classes.searchsorted(own)[own_numbers]
    return partition._replace(labels=numbers)


def draw_sample(
    store: Store, census: Census, counts: np.ndarray, rng: np.random.Generator
) -> Block:
    """A stratified sample with enough rows to seed so many prototypes in each class.

    Its size does not grow with the store's. Its weights make up for the rows left out.
    """
    size = max(min(_SAMPLE_MOST, _SAMPLE_VALUES // store.shape[1]), _SAMPLE_LEAST)
    # Very wide rows are dear, so each prototype gets fewer.
    each = np.clip(4 * _SAMPLE_VALUES / (counts.sum() * store.shape[1]), 2, _ROWS_A_PROTOTYPE)
    quotas = np.maximum(each * counts + _ROWS_A_CLASS, size * census.sizes / census.sizes.sum())
    chances = np.minimum(quotas / census.sizes, 1)
    parts = store.run(partial(_draw, chances, int(rng.integers(2**63))), list.__add__)
    return Block(*map(np.concatenate, zip(*parts, strict=True)))


def _draw(chances: np.ndarray, seed: int, partition: Partition) -> list[Block]:
    rng, parts = np.random.default_rng([seed, partition.first_row]), []
    for X, labels, weights, rows in _read_as_stored(partition):
        kept = np.flatnonzero(rng.random(len(rows)) < chances[labels])
        parts.append(
            Block(dense(X[kept]), labels[kept], weights[kept] / chances[labels[kept]], rows[kept])
        )
    return parts
