"""What a scene remembers about each object. Points are in LPS, in the volume's own frame."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from meanshiftseg.model.result import Status

Position = Sequence[float]


def same_place(first: Position, second: Position) -> bool:
    """Equal but for the rounding of a saved file."""
    return math.dist(first, second) <= 1e-6 * max(math.hypot(*first), math.hypot(*second)) + 1e-9


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the user asked for: a seed, its correction points by role, and the method's own options."""

    seed: Position
    corrections: Mapping[str, Sequence[Position]] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)

    def has_points_of(self, other: "Request") -> bool:
        mine, theirs = ([each.seed, *each.all_corrections()] for each in (self, other))
        return len(mine) == len(theirs) and all(map(same_place, mine, theirs))

    def all_corrections(self) -> list[Position]:
        return [point for role in sorted(self.corrections) for point in self.corrections[role]]


@dataclass(frozen=True, kw_only=True)
class Record:
    """One seed's outcome.

    Attributes
    ----------
    id
        Its segment's ID. Segmenting a seed again makes a new record and segment, so Segment Editor's undo can bring
        back the old pair.
    identity, number
        What lasts when it is segmented again: its first ID, and its place in the table, which also picks its colour.
    point
        The key of its seed; None once it is retired, and kept only in case its segment returns.
    settings, details, link
        The parameters used; what else the method wants to draw or know; and its tie to another object.
    made_digest, digest
        Digests of the segment as it was made, and as it was last measured.
    revised
        The measurements that hold since the segment was edited, or its volume moved.
    """

    id: str
    identity: str
    number: int
    name: str
    point: str | None
    request: Request
    settings: Mapping[str, Any]
    status: str
    reason: str
    ellipsoid: list[Any] | None
    measurements: Mapping[str, float]
    details: Mapping[str, Any]
    link: Mapping[str, Any]
    made_digest: str = ""
    digest: str = ""
    revised: Mapping[str, float] | None = None

    @property
    def has_segment(self) -> bool:
        return self.status != Status.FAILED

    @property
    def is_edited(self) -> bool:
        return self.digest != self.made_digest

    @property
    def current(self) -> Mapping[str, float]:
        """The measurements that hold now."""
        return self.measurements if self.revised is None else self.revised

    def to_text(self) -> str:
        return json.dumps(vars(self) | {"request": vars(self.request)}, separators=(",", ":"))

    @staticmethod
    def from_text(text: str) -> "Record":
        values = json.loads(text)
        return Record(**values | {"request": Request(**values["request"])})
