"""A finished run, and its description as table rows and as ``run.json``."""

import colorsys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from meanshiftseg.files.settings import method_of, settings_document
from meanshiftseg.geometry.volume import Image, Volume
from meanshiftseg.model.parameters import Parameters
from meanshiftseg.model.result import Result
from meanshiftseg.nodule.inputs import Click

Row = dict[str, Any]

# From yellow to violet. Red is kept for what was rejected or excluded.
_FIRST_HUE = 0.13
_HUE_RANGE = 0.7

REFERENCES = {
    "nodule": (
        "Okada K, Singh M, Ramesh V. Prior-constrained scale-space mean shift. "
        "British Machine Vision Conference, 2006.",
    ),
    "surface": (
        "Keuper M, Padeken J, Heun P, Burkhardt H, Ronneberger O. Mean shift gradient vector flow: a robust external "
        "force field for 3D active surfaces. International Conference on Pattern Recognition, 2010.",
    ),
}


@dataclass(frozen=True, eq=False)
class Run:
    """The results of one method on one image. The n-th result, counting from 1, gets the label n.

    Attributes
    ----------
    names, clicks, radii, extra_columns
        Empty, or one for each result: what to call it, its corrections, its own radius, and more cells for its row.
    detected
        Whether the seeds were found by the method, and not given.
    reading
        The choices with which the image was read, such as its channel.
    """

    image: Image
    results: Sequence[Result]
    parameters: Parameters
    names: Sequence[str] = ()
    clicks: Sequence[Click] = ()
    radii: Sequence[float | None] = ()
    extra_columns: Sequence[Mapping[str, Any]] = ()
    detected: bool = False
    reading: Mapping[str, Any] = field(default_factory=dict)

    @property
    def method(self) -> str:
        return method_of(self.parameters)

    @property
    def volume(self) -> Volume:
        """The image, in the unit that the results are in."""
        volume = Volume.of(self.image)
        unit = "mm" if self.method == "nodule" else getattr(self.parameters, "unit", None) or volume.unit
        return Volume(volume.voxels, volume.grid, unit)

    def name(self, index: int) -> str:
        return (self.names[index] if self.names else "") or f"{self.method.capitalize()} {index + 1}"

    def rows(self) -> list[Row]:
        extras = self.extra_columns or [{}] * len(self.results)
        return [
            {"label": index + 1, "name": self.name(index), **result_row(result), **extra}
            for index, (result, extra) in enumerate(zip(self.results, extras, strict=True))
        ]

    def record(self) -> dict[str, Any]:
        """All that is needed to describe and repeat the run. The image's path is left out: it may name a patient."""
        volume = self.volume
        return {
            **settings_document(self.parameters),
            "image": {
                "size": [int(count) for count in volume.grid.shape[::-1]],
                "spacing": volume.grid.spacing_kji[::-1].tolist(),
                "unit": volume.unit,
            },
            "reading": dict(self.reading),
            "detected": self.detected,
            "seeds": [self._seed_record(index) for index in range(len(self.results))],
            "references": REFERENCES[self.method],
        }

    def _seed_record(self, index: int) -> dict[str, Any]:
        click = self.clicks[index] if self.clicks else Click(self.results[index].seed)
        record = {
            "name": self.name(index),
            "lps": list(map(float, click.seed)),
            "include_lps": [list(map(float, point)) for point in click.include],
            "exclude_lps": [list(map(float, point)) for point in click.exclude],
            "candidate": None if click.candidate is None else int(click.candidate) + 1,
            "radius": self.radii and self.radii[index],
        }
        return {key: value for key, value in record.items() if value}


def result_row(result: Result) -> Row:
    """A result's cells in the table of measurements."""
    seed = {f"seed_{axis}": float(coordinate) for axis, coordinate in zip("lps", result.seed, strict=True)}
    measurements = {key: float(value) for key, value in result.measurements.items()}
    return {"status": str(result.status), "reason": result.reason, **seed, **measurements}


def label_color(label: int) -> tuple[float, float, float]:
    """Red, green and blue from 0 to 1. Stepping the hue by the golden ratio keeps neighbouring labels apart."""
    return colorsys.hsv_to_rgb(_FIRST_HUE + _HUE_RANGE * (0.618034 * (label - 1) % 1), 0.7, 1.0)
