"""The surface pipeline as a study uses it."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.compact import measure_compact
from meanshiftseg.mesh.triangles import Mesh
from meanshiftseg.model.click import Click
from meanshiftseg.study.observation import Observation
from meanshiftseg.study.pipeline import Pipeline, Run, observed
from meanshiftseg.study.scan import Stack
from meanshiftseg.surface.debris import still_doubted, with_debris_doubted
from meanshiftseg.surface.inputs import SurfaceParameters
from meanshiftseg.surface.result import Surface

_REACH_IN_RADII = 6.0


class SurfacePipeline(Pipeline):
    def reach(self, parameters: SurfaceParameters) -> float | None:
        return parameters.radius and _REACH_IN_RADII * parameters.radius

    def check(self, click: Click, image: Volume, parameters: SurfaceParameters) -> None:
        from meanshiftseg.surface.pipeline import checked_click

        checked_click(click, image, parameters)

    def segment(
        self, run: Run, clicks: Sequence[Click], previous: Sequence[Observation | None] = ()
    ) -> list[Observation]:
        from meanshiftseg.surface.pipeline import resmooth, segment_surfaces

        pairs = list(zip(clicks, previous or [None] * len(clicks), strict=True))
        reusable = [surface for click, before in pairs if (surface := _reusable(before, click, run.parameters))]
        if reusable and len(reusable) == len(clicks):
            surfaces = resmooth(run.stack.image, reusable, run.parameters.smoothness, **_options(run))
        else:
            surfaces = segment_surfaces(
                run.stack.image,
                clicks,
                initials=[_initial(before, click) for click, before in pairs],
                parameters=run.parameters,
                **_options(run),
            )
        return [
            _observed(still_doubted(surface, before), click, run)
            for surface, (click, before) in zip(with_debris_doubted(surfaces, run.peers), pairs, strict=True)
        ]

    def detect(self, run: Run) -> list[Observation]:
        from meanshiftseg.surface.pipeline import segment_surfaces

        surfaces = segment_surfaces(run.stack.image, parameters=run.parameters, **_options(run))
        surfaces = with_debris_doubted(surfaces, run.peers)
        return [_observed(each, Click(each.seed, radius=each.parameters.radius), run) for each in surfaces]

    def measure(self, stack: Stack, region: Volume, parameters: SurfaceParameters) -> dict[str, float]:
        image = replace(stack.image, unit=region.unit)
        measurements = measure_compact(image, region, channels=stack.channels)
        if (parameters.count_foci or parameters.count_nucleoli) and find_spec("numba"):
            from meanshiftseg.surface.spots import spot_measurements

            measurements |= spot_measurements(image, region, stack.channels, parameters)
        return measurements

    def mesh_around(self, region: Volume) -> Mesh | None:
        if not find_spec("numba"):  # an edit is still measured
            return None
        from meanshiftseg.surface.outline import mesh_around

        return mesh_around(region)

    def warm_up(self) -> None:
        from meanshiftseg.phantoms.microscopy import centred_grid, confocal_nuclei

        nucleus = Ellipsoid(np.zeros(3), np.eye(3), np.full(3, 2.0))
        image = Volume.of(confocal_nuclei([nucleus], centred_grid((8, 8, 8), (0.4, 0.4, 0.5))).image)
        run = Run(Stack(image), SurfaceParameters(radius=2.0))
        (found,) = self.detect(run)
        plain_flow = replace(run, parameters=SurfaceParameters(field="gvf"))
        self.segment(plain_flow, [replace(found.click, refines_outline=True, looseness=0.5)], [found])


def _options(run: Run) -> dict[str, Any]:
    return {"obstacles": run.obstacles, "channels": run.stack.channels, "progress": run.progress}


def _observed(surface: Surface, click: Click, run: Run) -> Observation:
    return observed(surface, click, run.parameters, run.stack.image, mesh=surface.outline)


def _initial(previous: Observation | None, click: Click) -> Volume | None:
    return previous.region if click.refines_outline and previous and previous.has_outline else None


def _reusable(previous: Observation | None, click: Click, parameters: SurfaceParameters) -> Surface | None:
    """The earlier surface with its force field, if only the smoothness has changed."""
    if previous is None or not isinstance(previous.computed, Surface) or previous.computed.forces is None:
        return None
    resmoothed = previous.parameters.updated({"smoothness": parameters.smoothness})
    only_smoothness_differs = resmoothed == parameters and previous.parameters != parameters
    return previous.computed if only_smoothness_differs and click.asks_the_same_as(previous.click) else None
