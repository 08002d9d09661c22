"""Gaussian blur of the small arrays around one object."""

from functools import lru_cache

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Bools, Floats


def blurred(values: Floats | Bools, sigmas_kji: Floats, mode: str, truncate: float = 3) -> Floats:
    """scipy's ``gaussian_filter`` of finite values, as a product with its matrices: several times as fast."""
    along_k, along_j, along_i = (
        _matrix(length, sigma, mode, truncate) for length, sigma in zip(values.shape, sigmas_kji.tolist(), strict=True)
    )
    within_planes = along_j @ values.astype(np.float32, order="C", copy=False) @ along_i.T
    return (along_k @ within_planes.swapaxes(0, 1)).swapaxes(0, 1).copy()


@lru_cache(maxsize=256)
def _matrix(length: int, sigma: float, mode: str, truncate: float) -> Floats:
    identity = np.eye(length, dtype=np.float32)
    return ndimage.gaussian_filter1d(identity, sigma, axis=0, mode=mode, truncate=truncate) if sigma else identity
