"""Names for the array types in signatures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Point = Sequence[float] | Floats
Box = tuple[slice, ...]
