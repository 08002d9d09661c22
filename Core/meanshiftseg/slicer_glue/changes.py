"""Comparing a workspace's points with its records, to find what must be segmented or removed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from meanshiftseg.geometry.volume import Volume
from meanshiftseg.slicer_glue.records import Position, Record, Request, same_place
from meanshiftseg.slicer_glue.workspace import SEEDS, Workspace


@dataclass(frozen=True)
class Job:
    """A seed to segment. ``point`` is its key in the seed list, and is empty until it has been added there.

    ``initial`` is a mask to start from, in the world's frame.
    """

    request: Request
    name: str = ""
    point: str = ""
    previous: Record | None = None
    link: Mapping[str, Any] = field(default_factory=dict)
    initial: Volume | None = None

    @classmethod
    def again(cls, record: Record, request: Request | None = None) -> "Job":
        return cls(request or record.request, record.name, record.point or "", record, record.link)


@dataclass(frozen=True)
class Changes:
    jobs: list[Job]
    deleted: list[Record]


def find_changes(workspace: Workspace) -> Changes:
    """The seeds that are new, moved or corrected, and the records whose seed has been deleted."""
    if workspace.get(SEEDS) is None:  # deleting the list is no reason to delete the results
        return Changes([], [])
    seeds, records = workspace.points(SEEDS), workspace.records()
    positions = {key: point.position_lps.tolist() for key, point in seeds.items()}
    corrections = _corrections_by_seed(workspace, positions, records)
    record_of = {record.point: record for record in records}
    jobs = []
    for key, position in positions.items():
        request = Request(seed=position, corrections=corrections.get(key, {}))
        if key not in record_of:
            jobs.append(Job(request, seeds[key].label, key))
        elif not request.has_points_of(record_of[key].request):
            jobs.append(Job.again(record_of[key], request))
    return Changes(jobs, [record for record in records if record.point not in seeds])


def _corrections_by_seed(
    workspace: Workspace, seeds: Mapping[str, Position], records: Sequence[Record]
) -> dict[str | None, dict[str, list[Position]]]:
    """A correction stays with the object that it has corrected; a new one goes to the nearest seed."""
    found: dict[str | None, dict[str, list[Position]]] = {}
    for role in workspace.naming.corrections if seeds else ():
        owners = [(used, record.point) for record in records for used in record.request.corrections.get(role, ())]
        for point in workspace.points(role).values():
            position = point.position_lps.tolist()
            owner = next((key for used, key in owners if same_place(used, position)), None)
            owner = owner or min((math.dist(seed, position), key) for key, seed in seeds.items())[1]
            found.setdefault(owner, {}).setdefault(role, []).append(position)
    return found


def note_clicks(workspace: Workspace) -> list[list[str]]:
    """Bring the order in which the points were placed up to date, and return it as [role, key] pairs."""
    present = {(role, key): None for role in workspace.point_roles for key in workspace.points(role)}
    known = {(role, key): None for role, key in workspace.read("clicks", []) if (role, key) in present}
    clicks = [list(click) for click in known | present]
    workspace.write("clicks", clicks)
    return clicks
