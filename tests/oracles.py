"""Slow NumPy versions of the algorithms, in float64. They share no code with the package."""

import numpy as np


def squared_distances(X, centers):
    X = np.asarray(X, float)
    return np.stack([np.square(X - center).sum(axis=1) for center in centers], axis=1)


def nearest(X, centers, m=1):
    """Squared distances to, and indices of, the m nearest centres. Ties go to the lowest index."""
    squared = squared_distances(X, centers)
    indices = np.argsort(squared, axis=1, kind="stable")[:, :m]
    return np.take_along_axis(squared, indices, axis=1), indices


def assign(X, centers):
    return nearest(X, centers)[1][:, 0]


def lloyd(X, weights, centers, iterations):
    """For starts that leave no cell empty."""
    for _ in range(iterations):
        cells = assign(X, centers)
        centers = [np.average(X[cells == j], 0, weights[cells == j]) for j in range(len(centers))]
    return np.array(centers)


def greedy_seeds(X, weights, draws):
    """k-means++ that keeps the best of the trials which each row of uniform `draws` picks."""
    chosen, squared = [], None
    for uniforms in draws:
        masses = np.cumsum(weights if squared is None else weights * squared)
        trials = np.searchsorted(masses, uniforms * masses[-1], "right")
        after = squared_distances(X, X[trials]).T
        after = after if squared is None else np.minimum(after, squared)
        best = np.argmin(after @ weights)
        chosen.append(trials[best])
        squared = after[best]
    return np.array(chosen)


def class_counts(X, y, weights, points):
    counts = np.zeros((len(points), y.max() + 1))
    np.add.at(counts, (assign(X, points), y), weights)
    return counts


def softmax(squared, temperature):
    odds = np.exp((squared.min() - squared) / temperature)
    return odds / odds.sum()


def pair_forces(X, y, weights, points, labels, temperature=None):
    """Each prototype's summed force and the weight behind it, and how many rows are active."""
    forces, loads, active = np.zeros(points.shape), np.zeros(len(points)), 0
    for x, label, weight, D, pair in zip(X, y, weights, *nearest(X, points, 2), strict=True):
        if np.count_nonzero(labels[pair] == label) != 1:
            continue
        active += 1
        if temperature:
            shares = softmax(D, temperature)
        else:
            shares = 1 - D / D.sum() if D.any() else (0.5, 0.5)
        for j, share in zip(pair, shares, strict=True):
            forces[j] += weight * (share if labels[j] == label else -share) * (x - points[j])
            loads[j] += weight
    return forces, loads, active


def softmax_forces(X, y, weights, points, labels, m, temperature, fidelity, smoothing):
    """Each prototype's summed force, and how many rows are active."""
    forces, active = np.zeros(points.shape), 0
    for x, label, weight, D, near in zip(X, y, weights, *nearest(X, points, m), strict=True):
        P, agrees = softmax(D, temperature), labels[near] == label
        p = P[agrees].sum()
        strengths = (P * agrees - P * p) / (p + smoothing)
        strengths[agrees.argmax()] += fidelity * agrees.any()
        forces[near] += weight * strengths[:, None] * (x - points[near])
        active += agrees.any() and not agrees.all()
    return forces, active


def vote(counts, labels):
    """An empty or tied cell keeps its label, and a class keeps its strongest prototype."""
    own = counts[np.arange(len(labels)), labels]
    voted = np.where(own < counts.max(axis=1), counts.argmax(axis=1), labels)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        if (voted[members] != label).all():
            voted[members[own[members].argmax()]] = label
    return voted


def cell_purities(counts):
    return np.array([cell.max() / cell.sum() if cell.any() else 0 for cell in counts])


def purity(counts, averaging="weighted"):
    masses = counts.sum(axis=1)
    return np.average(cell_purities(counts), 0, masses if averaging == "weighted" else masses > 0)


def pair_rule(
    X, y, weights, points, labels, *, rate, decay, rounds, patience, temperature, averaging
):
    """The best layout's points and labels, and the score of every layout."""
    counts = class_counts(X, y, weights, points)
    labels = vote(counts, labels)
    layouts, scores = [(points, labels)], [purity(counts, averaging)]
    for t in range(rounds):
        forces, loads, active = pair_forces(X, y, weights, points, labels, temperature)
        moved = points + rate * decay**t * forces / np.where(loads, loads, 1)[:, None]
        purer = cell_purities(class_counts(X, y, weights, moved)) > cell_purities(counts)
        points = np.where(purer[:, None], moved, points)
        counts = class_counts(X, y, weights, points)
        labels = vote(counts, labels)
        layouts.append((points, labels))
        scores.append(purity(counts, averaging))
        if not active or t + 1 - np.argmax(scores) >= patience:
            break
    return *layouts[np.argmax(scores)], np.array(scores)
