"""What a module's entry file needs in order to offer its classes without loading them."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_classes(module: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """``__getattr__`` and ``__dir__`` for an entry file.

    Slicer asks for the module class at start-up, and for the widget only when its panel opens. The logic loads no Qt.
    """
    files = {module: "module", f"{module}Logic": "logic", f"{module}Widget": "widget", f"{module}Test": "self_test"}

    def get(name: str) -> Any:
        if name not in files:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        found = getattr(import_module(f"{module}Lib.{files[name]}"), name)
        found.__module__ = module  # where Slicer looks for the test class
        return found

    return get, lambda: list(files)
