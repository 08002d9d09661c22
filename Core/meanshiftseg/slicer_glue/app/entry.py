"""What a module's entry file needs in order to offer its classes without loading them."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

_RELOADED = ("PriorMeanShiftLib", "MSGVFSurfaceLib", "meanshiftseg.slicer_glue")


def lazy_classes(module: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """``__getattr__`` and ``__dir__`` for an entry file.

    At start-up Slicer makes the module class, and checks that there is a widget. The widget's code, and with it
    SimpleITK and scipy, loads when a panel first opens. The logic loads no Qt.
    """
    files = {module: "module", f"{module}Logic": "logic", f"{module}Widget": "widget", f"{module}Test": "self_test"}

    def load(name: str) -> Any:
        found = getattr(import_module(f"{module}Lib.{files[name]}"), name)
        found.__module__ = module  # where Slicer looks for the test class
        return found

    def get(name: str) -> Any:
        if name not in files:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return (lambda parent=None: load(name)(parent)) if files[name] == "widget" else load(name)

    return get, lambda: list(files)


def forget_source() -> None:
    """Make the next use of either module read its source and the glue's again: Reload runs only the entry file.

    The rest of the core stays, since a panel that is not reloaded goes on using its classes.
    """
    for name in [name for name in sys.modules if name.startswith(_RELOADED)]:
        del sys.modules[name]
