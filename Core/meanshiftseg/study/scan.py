"""A scan of a study: where its voxels lie and what its source said, but not the voxels themselves."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from meanshiftseg.geometry.arrays import Point
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.model.parameters import Parameters


@dataclass(frozen=True)
class Optics:
    """What a microscope's file says about the lens and the light. Each is None where it does not say."""

    numerical_aperture: float | None = None
    emission_nm: float | None = None
    immersion_index: float | None = None


@dataclass(frozen=True, kw_only=True)
class Source:
    """What a scan's file said.

    Attributes
    ----------
    date, series_uid, instance_uids
        These identify a patient, so they are held in memory only. No store writes them.
    image_numbers
        The DICOM InstanceNumber of each slice k; None for one that has none.
    filled_slices
        The slices k that were interpolated, since no image lay there.
    """

    date: datetime.date | None = field(default=None, repr=False)
    series_uid: str = field(default="", repr=False)
    instance_uids: tuple[str | None, ...] = field(default=(), repr=False)
    slice_thickness_mm: float | None = None
    kernel: str = ""
    image_numbers: tuple[int | None, ...] = ()
    filled_slices: tuple[int, ...] = ()
    optics: Optics = Optics()

    def flipped(self, slice_count: int) -> "Source":
        """The same source, with its slices counted from the other end."""
        return replace(
            self,
            instance_uids=self.instance_uids[::-1],
            image_numbers=self.image_numbers[::-1],
            filled_slices=tuple(slice_count - 1 - k for k in reversed(self.filled_slices)),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Scan:
    """One image of a study.

    Attributes
    ----------
    parameters
        The settings of the latest run on it.
    reading
        The choices with which its file was read, such as the channel.
    baseline, days
        For a follow-up: the index of the earlier scan that its findings come from, and the days since that scan.
    is_detected
        Whether its seeds were found by the method, and not given.
    dismissed
        The seeds of proposed findings that a person deleted. A batch does not bring them back.
    """

    grid: Grid
    unit: str | None
    parameters: Parameters
    source: Source = field(default_factory=Source)
    reading: Mapping[str, Any] = field(default_factory=dict)
    baseline: int | None = None
    days: float | None = None
    is_detected: bool = False
    dismissed: tuple[Point, ...] = ()


@dataclass(frozen=True, eq=False)
class Stack:
    """A scan's voxels, or a crop of them: the image to segment, and all the channels to measure if it has several."""

    image: Volume
    channels: Sequence[Volume] = ()


def dicom_date(text: str) -> datetime.date | None:
    """None for a date that was left out, or garbled by an anonymiser."""
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        return None


def days_between(earlier: Source, later: Source) -> float | None:
    """Negative if they are the wrong way round. None without two dates: anonymisers may give all scans one."""
    if earlier.date is None or later.date is None or earlier.date == later.date:
        return None
    return float((later.date - earlier.date).days)
