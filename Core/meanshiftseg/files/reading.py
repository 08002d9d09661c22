"""What every image reader shares: the user's choices, the size limit and the wording of refusals.

A refusal names its file in its first words and nowhere else, so that a batch can keep the name out of its table.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from meanshiftseg.errors import InputError
from meanshiftseg.model.parameters import Parameters, setting
from meanshiftseg.translation import tr as _

MAX_VOXELS = 4_000_000_000

_BEST_DEFLATE_RATIO = 1032
_MICROMETRES_IN = {
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 1e-3),
    **dict.fromkeys(("um", "μm", "\\u00b5m", "micron", "micrometer", "micrometre"), 1.0),
    **dict.fromkeys(("mm", "millimeter", "millimetre"), 1e3),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 1e4),
    **dict.fromkeys(("m", "meter", "metre"), 1e6),
}
VENDOR_SUFFIXES = (".czi", ".dv", ".ims", ".lif", ".lsm", ".nd2", ".oib", ".oif", ".oir", ".stk", ".vsi", ".zvi")


@dataclass(frozen=True, kw_only=True)
class Selection(Parameters):
    """Which part of a file to read. Each choice is needed only where the file leaves it open."""

    channel: int | None = setting(None, "Channel to segment, counting from 1.", limits=(1, 1000))
    time_point: int | None = setting(None, "Time point to segment, counting from 1.", limits=(1, 100_000))
    series: int | None = setting(None, "Series to read from a DICOM folder or OME-TIFF that holds several.")
    axes: str | None = setting(None, "Order of a TIFF's axes, such as ZCYX, where the file has it wrong.")


def micrometres_in(unit: str) -> float | None:
    """The length of a unit as files spell it; None if it is no length, like "pixel"."""
    return _MICROMETRES_IN.get(unit.strip().casefold().removesuffix("s"))


def looks_like_dicom(file: Path) -> bool:
    """By its signature, the first tag of an old file that has none, or its name."""
    if not file.is_file() or file.name.startswith("."):
        return False
    with file.open("rb") as stream:
        start = stream.read(132)
    return start[128:] == b"DICM" or start.startswith(b"\x08\x00") or file.suffix.lower() == ".dcm"


def chosen_index(path: Path, noun: str, choice: int | None, count: int) -> int:
    """The index, from 0, of the channel, time point or series that the user counts from 1."""
    if choice is None and count > 1:
        raise InputError(
            _("{file} has {count} {singular}s; choose a {noun} from 1 to {count}.").format(
                file=path.name, count=count, singular=noun.removesuffix("s"), noun=noun
            )
        )
    if choice is not None and not 1 <= choice <= count:
        raise InputError(
            _("{file} has no {noun} {choice}; choose one from 1 to {count}.").format(
                file=path.name, noun=noun, choice=choice, count=count
            )
        )
    return (choice or 1) - 1


def check_size(path: Path, shape: Sequence[int]) -> None:
    """Refuse an image from its header, before anything is allocated."""
    if min(shape, default=1) < 1 or math.prod(shape) > MAX_VOXELS:
        raise InputError(
            _(
                "{file} claims {size} voxels, and the limit is {max_voxels:,}; crop the image, or export it again"
                " if that size is wrong."
            ).format(file=path.name, size=" × ".join(map(str, shape)), max_voxels=MAX_VOXELS)
        )


def check_stored(path: Path, stored_bytes: int, needed_bytes: int, *, is_compressed: bool) -> None:
    """Refuse a file too small for what its header claims, before that much is allocated."""
    if stored_bytes * (_BEST_DEFLATE_RATIO if is_compressed else 1) < needed_bytes:
        raise damaged(path)


def checked_spacing(spacing: Sequence[float]) -> tuple[float, ...]:
    try:
        lengths = () if isinstance(spacing, str) else tuple(map(float, spacing))
    except (OverflowError, TypeError, ValueError):
        lengths = ()
    if len(lengths) != 3 or not all(1e-9 <= length <= 1e9 for length in lengths):
        raise InputError(
            _("The spacing is {spacing!r}; give three positive numbers (x, y, z).").format(spacing=spacing)
        )
    return lengths


def check_readable(path: Path) -> None:
    if not path.is_dir() and not path.is_file():
        raise InputError(_("{file} does not exist; check its name and folder.").format(file=path.name))
    if path.is_file() and path.suffix.lower() in VENDOR_SUFFIXES:
        raise InputError(
            _(
                "{file} is in a microscope vendor's format; open it in Fiji with Bio-Formats and save it as TIFF,"
                " or convert it to OME-TIFF with bfconvert."
            ).format(file=path.name)
        )
    if path.is_file() and path.suffix.lower() == ".zip":
        raise InputError(_("{file} is an archive; unzip it and give the folder.").format(file=path.name))


def damaged(path: Path, sign: str = "") -> InputError:
    return InputError(
        _("{file} is truncated or damaged{detail}; copy or export it again.").format(
            file=path.name, detail=_(" ({sign})").format(sign=sign) if sign else ""
        )
    )


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """Turn whatever a format's library raises into one line. Its own words may quote a patient's header."""
    try:
        yield
    except (InputError, MemoryError, ImportError):
        raise
    except PermissionError:
        raise InputError(_("{file} cannot be opened; check its permissions.").format(file=path.name)) from None
    except Exception as error:
        raise damaged(path) from error
