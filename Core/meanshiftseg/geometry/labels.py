"""Label images."""

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.volume import Volume


def label_regions(labels: Volume) -> dict[int, Volume]:
    """Each label's voxels as booleans, cropped, from one pass over the image."""
    used = labels.trimmed()
    boxes = ndimage.find_objects(used.voxels if used.voxels.dtype.kind in "iu" else used.voxels.astype(np.int32))
    return {label: used.crop(box).with_voxels(used.voxels[box] == label) for label, box in enumerate(boxes, 1) if box}
