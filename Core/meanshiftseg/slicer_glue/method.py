"""What each module tells the shared code about its pipeline."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from meanshiftseg.files.run import Run
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.model.parameters import Parameters
from meanshiftseg.model.result import Result
from meanshiftseg.runtime.threads import Progress
from meanshiftseg.slicer_glue.changes import Job
from meanshiftseg.slicer_glue.records import Record
from meanshiftseg.slicer_glue.scene.drawings import Drawing
from meanshiftseg.slicer_glue.scene.volumes import PlacedVolume
from meanshiftseg.slicer_glue.workspace import Naming, Workspace


@dataclass(frozen=True)
class Inputs:
    """What a pipeline is called with, in the world's frame."""

    volume: PlacedVolume
    image: Volume
    obstacles: Sequence[Volume]
    parameters: Any
    progress: Progress | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Meshed(Result):
    """A result read back from the scene with its surface model, as vtkPolyData in LPS."""

    mesh: Any


class Method(ABC):
    """A pipeline as the scene sees it."""

    naming: ClassVar[Naming]
    parameters: ClassVar[type[Parameters]]
    terminology: ClassVar[str]

    @abstractmethod
    def reach(self, parameters: Any) -> float | None:
        """How far from a seed the pipeline looks; None if that is not known."""

    @abstractmethod
    def segment(self, inputs: Inputs, jobs: Sequence[Job]) -> Sequence[Result]:
        """A result per job."""

    @abstractmethod
    def measure(self, volume: PlacedVolume, result: Result, parameters: Any) -> dict[str, float]:
        """The measurements of a result whose region has changed."""

    @abstractmethod
    def drawings(self, volume: PlacedVolume, record: Record, result: Result) -> list[Drawing]:
        """What shows a result besides its segment."""

    @abstractmethod
    def completed(self, run: Run, workspace: Workspace, volume: PlacedVolume) -> Run:
        """A run for export, with what only this method records."""

    def details(self, volume: PlacedVolume, record_id: str, result: Any) -> Mapping[str, Any]:
        """What to keep of a new result beyond the common fields."""
        return {}

    def extra_columns(self, records: Sequence[Record]) -> list[Mapping[str, Any]]:
        """More cells for each record's row."""
        return [{} for _ in records]
