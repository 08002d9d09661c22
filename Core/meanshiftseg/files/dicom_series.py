"""Finding the series in a DICOM folder from their headers.

Messages describe a series by its number and geometry alone. They end up in a batch's table, where file names,
descriptions and UIDs could identify a patient.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import uid

from meanshiftseg.errors import InputError
from meanshiftseg.files.reading import check_size, damaged, looks_like_dicom
from meanshiftseg.geometry.arrays import Floats

_UNDEFINED_LENGTH = 0xFFFFFFFF
_SAME_POSITION_MM = 0.01
_SAME_STEP_MM = 1e-3
_PYDICOM_DECODES = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.RLELossless)
_GEOMETRY = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
_MACRO_OF = {  # where a multi-frame file keeps what a single slice has at its top level
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "SliceThickness": "PixelMeasuresSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
}


@dataclass(frozen=True, eq=False)
class Slice:
    """One frame of one file. The columns of ``steps_lps`` lead to the next row and to the next column."""

    file: Path
    frame: int
    needs_gdcm: bool
    series_uid: str
    instance_uid: str
    series_number: int | None
    image_number: int | None
    kernel: str
    acquisition: str
    modality: str
    date: str
    shape: tuple[int, int]
    origin_lps: Floats
    steps_lps: Floats
    thickness_mm: float
    slope: float
    intercept: float


def chosen_series(path: Path, number: int | None) -> list[Slice]:
    """The slices of one series in order. ``path`` is a folder, or a file that stands for its series."""
    stacks = _stacks(_slices_under(path))
    if path.is_file():
        stacks = [stack for stack in stacks if any(each.file == path for each in stack)]
    if not stacks:
        raise InputError(
            f"{path.name} holds no DICOM series of several slices with their positions and pixel spacing; "
            "give a folder that does, or a 3D file."
        )
    stacks.sort(key=lambda stack: (stack[0].series_number or 0, stack[0].series_uid, stack[0].acquisition, len(stack)))
    by_number = {stack[0].series_number: stack for stack in stacks if stack[0].series_number is not None}
    if len(by_number) < len(stacks):
        by_number = dict(enumerate(stacks, 1))
    if number is None and len(stacks) == 1:
        return stacks[0]
    if number not in by_number:
        listing = "; ".join(f"{each} ({_description(stack)})" for each, stack in by_number.items())
        problem = f"holds {len(stacks)} series" if number is None else f"has no series {number}"
        raise InputError(f"{path.name} {problem}; choose a series by its number: {listing}.")
    return by_number[number]


def heights_mm(slices: Sequence[Slice]) -> Floats:
    """Each slice's position along their common normal."""
    normal = np.cross(*slices[0].steps_lps.T[::-1])
    return np.array([each.origin_lps for each in slices]) @ normal / np.linalg.norm(normal)


def has_repeats(stack: Sequence[Slice]) -> bool:
    return bool((np.diff(heights_mm(stack)) < _SAME_POSITION_MM).any())


def _slices_under(path: Path) -> list[Slice]:
    if path.is_dir():
        return [each for file in sorted(path.rglob("*")) for each in _slices_in(file, path)]
    own = list(_slices_in(path, path))
    if not own:
        raise InputError(
            f"{path.name} is not a 3D image in a known format; give NRRD, NIfTI, MetaImage, TIFF or DICOM."
        )
    if len(own) > 1:
        return own
    return own + [each for file in sorted(path.parent.iterdir()) if file != path for each in _slices_in(file, path)]


def _slices_in(file: Path, source: Path) -> Iterator[Slice]:
    """Nothing for a file that is not an image with a place in the patient, such as a report or a screenshot."""
    if not looks_like_dicom(file):
        return
    header = pydicom.dcmread(file, defer_size=1024, force=True)
    kind = uid.UID(header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID") or "")
    if "PixelData" not in header:
        if "Image Storage" in kind.name or (not header and (header.preamble or file.suffix.lower() == ".dcm")):
            raise damaged(source, "a DICOM file has no pixels")
        return
    if header.get("Modality") in ("SEG", "RTDOSE") or header.get("SamplesPerPixel", 1) != 1:
        return
    if any(_frame_value(header, 0, keyword) is None for keyword in _GEOMETRY):
        return
    frames = int(header.get("NumberOfFrames") or 1)
    check_size(source, (header.Columns, header.Rows, frames))
    _check_complete(file, source, header, frames)
    if frames > 1 and "PerFrameFunctionalGroupsSequence" not in header:
        raise InputError(f"{source.name} has a multi-frame file without frame positions; export it as single slices.")
    yield from (_slice(file, header, frame) for frame in range(frames))


def _check_complete(file: Path, source: Path, header: pydicom.Dataset, frames: int) -> None:
    pixels: Any = header.get_item("PixelData", keep_deferred=True)
    if pixels.length == _UNDEFINED_LENGTH:  # compressed, and pydicom has found its end
        return
    is_deflated = header.file_meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian
    stored = pixels.length if is_deflated else min(pixels.length, file.stat().st_size - pixels.value_tell)
    if stored < header.Rows * header.Columns * frames * header.BitsAllocated // 8:
        raise damaged(source, "a DICOM file has too few pixels")


def _slice(file: Path, header: pydicom.Dataset, frame: int) -> Slice:
    directions = np.array(_frame_value(header, frame, "ImageOrientationPatient"), float).reshape(2, 3)[::-1].T
    spacing = np.array(_frame_value(header, frame, "PixelSpacing"), float).reshape(2)
    kernel = header.get("ConvolutionKernel") or ""
    return Slice(
        file=file,
        frame=frame,
        needs_gdcm=header.preamble is None or header.file_meta.get("TransferSyntaxUID") not in _PYDICOM_DECODES,
        series_uid=str(header.get("SeriesInstanceUID", "")),
        instance_uid=str(header.get("SOPInstanceUID", "")),
        series_number=_whole_number(header.get("SeriesNumber")),
        image_number=_whole_number(header.get("InstanceNumber")),
        kernel=kernel if isinstance(kernel, str) else " ".join(kernel),
        acquisition=str(header.get("AcquisitionNumber", "")),
        modality=str(header.get("Modality", "")),
        date=str(header.get("AcquisitionDate") or header.get("SeriesDate") or header.get("StudyDate") or ""),
        shape=(int(header.Rows), int(header.Columns)),
        origin_lps=np.array(_frame_value(header, frame, "ImagePositionPatient"), float).reshape(3),
        steps_lps=directions / np.linalg.norm(directions, axis=0) * spacing,
        thickness_mm=float(_frame_value(header, frame, "SliceThickness") or 0),
        slope=float(_frame_value(header, frame, "RescaleSlope") or 1),
        intercept=float(_frame_value(header, frame, "RescaleIntercept") or 0),
    )


def _whole_number(value: Any) -> int | None:
    return None if value in (None, "") else int(value)


def _frame_value(header: pydicom.Dataset, frame: int, keyword: str) -> Any:
    for groups, index in (("PerFrameFunctionalGroupsSequence", frame), ("SharedFunctionalGroupsSequence", 0)):
        macro = header.get(groups) and header[groups][index].get(_MACRO_OF[keyword])
        if macro and keyword in macro[0]:
            return macro[0].get(keyword)
    return header.get(keyword)


def _stacks(slices: Sequence[Slice]) -> list[list[Slice]]:
    """The sorted groups of parallel slices. A scout view in a series falls out as a group of one."""
    copies_once = {(each.instance_uid, each.frame, *each.origin_lps): each for each in reversed(slices)}
    groups: dict[Hashable, list[list[Slice]]] = defaultdict(list)
    for each in copies_once.values():
        alike = groups[each.series_uid, each.shape]
        parallel = next((g for g in alike if np.abs(g[0].steps_lps - each.steps_lps).max() < _SAME_STEP_MM), None)
        if parallel is None:
            alike.append([each])
        else:
            parallel.append(each)
    return [
        stack
        for alike in groups.values()
        for group in alike
        for stack in _by_acquisition([group[n] for n in np.argsort(heights_mm(group))])
        if len(stack) > 1
    ]


def _by_acquisition(stack: list[Slice]) -> list[list[Slice]]:
    """One series may hold several passes over the same slices, such as breathing phases."""
    passes = defaultdict(list)
    for each in stack:
        passes[each.acquisition].append(each)
    separable = all(len(one) > 1 and not has_repeats(one) for one in passes.values())
    return list(passes.values()) if separable and has_repeats(stack) else [stack]


def _description(stack: Sequence[Slice]) -> str:
    step_mm = np.median(np.diff(heights_mm(stack)))
    normal = np.cross(*stack[0].steps_lps.T)
    plane = ("sagittal", "coronal", "axial")[int(np.argmax(np.abs(normal)))]
    return f"{stack[0].modality:.8} {plane}, {len(stack)} slices {step_mm:.3g} mm apart".strip()
