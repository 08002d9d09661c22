"""Every desktop scenario, under the one name that ctest and desktop/launch.py give to Slicer."""

from desktop.application import ApplicationScenarios
from desktop.nodules import NoduleScenarios
from desktop.nuclei import NucleusScenarios

__all__ = ["ApplicationScenarios", "NoduleScenarios", "NucleusScenarios"]
