"""Distances between two sets of feature vectors (N, D)."""

import numpy as np

from trajskill_core.arrays import Array


def frechet(a: Array, b: Array) -> float:
    """Between the Gaussians fitted to them. Exact for fewer samples than dimensions too."""
    x, y = ((one - one.mean(axis=0)) / np.sqrt(len(one) - 1) for one in (a.astype(float), b.astype(float)))
    root = np.linalg.norm(x @ y.T, "nuc")  # the trace of the square root of the covariances' product
    return float(np.square(a.mean(axis=0) - b.mean(axis=0)).sum() + np.square(x).sum() + np.square(y).sum() - 2 * root)


def kernel(a: Array, b: Array) -> float:
    """The unbiased squared MMD under (x·y / D + 1)³, for sets of one size.

    Pairs of equal index are left out between the sets too, since a generated clip shares its real one's first frame.
    """

    def gram(x: Array, y: Array) -> Array:
        return (x.astype(float) @ y.T / x.shape[1] + 1) ** 3

    terms = gram(a, a) + gram(b, b) - 2 * gram(a, b)
    return float((terms.sum() - terms.trace()) / (len(a) * (len(a) - 1)))
