"""The packages that Slicer does not ship."""

import platform
import sys
from importlib import invalidate_caches, metadata
from importlib.util import find_spec
from subprocess import CalledProcessError

from meanshiftseg.errors import InputError
from meanshiftseg.translation import tr as _

_REQUIREMENTS = {"numba": "numba>=0.62.1", "tifffile": "tifffile>=2024.8"}


def missing_packages() -> list[str]:
    return [name for name in _REQUIREMENTS if not _is_installed(name)]


def require_packages() -> None:
    if missing := missing_packages():
        raise InputError(
            _(
                "Slicer's Python lacks {names}; press Install in the module's panel, or run: PythonSlicer -m pip"
                " install {requirements}"
            ).format(names=" and ".join(missing), requirements=_quoted(requirements()))
        )


def must_downgrade_numpy() -> bool:
    """Slicer for macOS is an Intel program, for which the last numba wheels need numpy below 2.4."""
    numpy_version = tuple(int(part) for part in metadata.version("numpy").split(".")[:2])
    return _is_intel_mac() and "numba" in missing_packages() and numpy_version >= (2, 4)


def requirements() -> list[str]:
    """What to ask pip for. Slicer's own numpy is held where it is, unless it has to change."""
    wanted = [_REQUIREMENTS[name] for name in missing_packages()]
    if _is_intel_mac() and "numba" in missing_packages():
        wanted.append("numba<0.63")
    return [*wanted, "numpy<2.4" if must_downgrade_numpy() else f"numpy=={metadata.version('numpy')}"]


def install_packages() -> None:
    """Install from wheels only, and give up at once without a network."""
    import slicer

    wanted = requirements()
    try:
        slicer.util.pip_install(["--only-binary=:all:", "--retries=0", "--timeout=10", *wanted])
    except CalledProcessError:
        raise InputError(
            _(
                "pip could not install {names}. Without internet, download the wheels on another computer and run: "
                "PythonSlicer -m pip install --no-index --find-links FOLDER {requirements}"
            ).format(names=" and ".join(missing_packages()), requirements=_quoted(wanted))
        ) from None
    invalidate_caches()


def _is_installed(name: str) -> bool:
    try:
        return find_spec(name) is not None
    except ImportError:
        return False


def _is_intel_mac() -> bool:
    return sys.platform == "darwin" and platform.machine() == "x86_64"


def _quoted(arguments: list[str]) -> str:
    """Double quotes work in the shells of all three systems."""
    return " ".join(f'"{each}"' for each in arguments)
