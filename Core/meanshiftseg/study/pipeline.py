"""What the study needs from a method's pipeline."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from meanshiftseg.geometry.volume import Volume
from meanshiftseg.mesh.triangles import Mesh
from meanshiftseg.model.click import Click
from meanshiftseg.model.parameters import Parameters
from meanshiftseg.model.result import Result
from meanshiftseg.runtime.threads import Progress
from meanshiftseg.study.observation import Observation, Origin, Surroundings
from meanshiftseg.study.scan import Stack


@dataclass(frozen=True, eq=False)
class Run:
    """What one call of a pipeline works with.

    ``obstacles`` are outlines that keep their voxels. ``peers`` are earlier results that new ones are compared with.
    """

    stack: Stack
    parameters: Any
    obstacles: Sequence[Volume] = ()
    progress: Progress | None = None
    peers: Sequence[Result] = ()


class Pipeline(ABC):
    """Its methods load numba when they are called, so that stored studies open without it."""

    @abstractmethod
    def reach(self, parameters: Any) -> float | None:
        """How far from a seed it looks, in the image's unit; None if that is not known."""

    @abstractmethod
    def check(self, click: Click, image: Volume, parameters: Any) -> None:
        """Raise ``InputError`` for a click that cannot be tried."""

    @abstractmethod
    def segment(
        self, run: Run, clicks: Sequence[Click], previous: Sequence[Observation | None] = ()
    ) -> list[Observation]:
        """An observation for each click. ``previous`` is empty, or has what each click is to replace."""

    def detect(self, run: Run) -> list[Observation]:
        """The objects that are not among the obstacles, for a method that ``finds_objects``."""
        raise NotImplementedError

    @abstractmethod
    def measure(self, stack: Stack, region: Volume, parameters: Any) -> dict[str, float]:
        """The measurements of a mask that is not empty."""

    def inner_part(self, image: Volume, observation: Observation) -> Volume | None:
        """The part of an outline that is measured apart, and so is drawn too."""
        return None

    def mesh_around(self, region: Volume) -> Mesh | None:
        """The surface of an outline that was drawn by hand, for a method whose results have one."""
        return None

    @abstractmethod
    def warm_up(self) -> None:
        """Compile or load every kernel, by segmenting a small image made by code."""


def observed(result: Result, click: Click, parameters: Parameters, image: Volume, **details: Any) -> Observation:
    """A pipeline's result as an observation. ``details`` are the fields that only some methods have."""
    return Observation(
        **{each.name: getattr(result, each.name) for each in fields(Result)},
        click=click,
        parameters=parameters,
        origin=Origin.CORRECTED if click.is_corrected else Origin.AUTOMATIC,
        surroundings=Surroundings.of(image, result.region),
        computed=result,
        **details,
    )
