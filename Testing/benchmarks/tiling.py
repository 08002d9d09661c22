"""Large inputs made of small ones."""

import numpy as np

from meanshiftseg.geometry.volume import Volume


def tiled(image, seeds, counts):
    """The image repeated along k, j and i, with its seeds in each copy."""
    one = Volume.of(image)
    grid = one.grid.crop(tuple(slice(0, length * count) for length, count in zip(one.grid.shape, counts, strict=True)))
    indices = np.argwhere(np.ones(counts))[:, None] * one.grid.shape + one.grid.to_kji(seeds)
    return Volume(np.tile(one.voxels, counts), grid, one.unit), grid.to_lps(indices.reshape(-1, 3))
