"""The one source of voxel measurements, also after hand edits."""

from meanshiftseg.geometry.volume import Image, Volume
from meanshiftseg.measurement.compact import measure_compact
from meanshiftseg.measurement.hounsfield import holds_air
from meanshiftseg.measurement.nodule import measure_nodule


def measure(image: Image, mask: Image, *, unit: str | None = None) -> dict[str, float]:
    """Measure the non-zero voxels of ``mask``, which may be any crop of the image's grid.

    In a CT that holds air they are measured as a lung nodule. In any other image they are measured as a surface's
    object, in ``unit`` ("um" or "mm"), or else in the unit that the image declares.
    """
    volume = Volume.of(image)
    if (unit or volume.unit) in (None, "mm") and holds_air(volume):
        return measure_nodule(volume, mask)
    return measure_compact(volume, mask, unit=unit)
