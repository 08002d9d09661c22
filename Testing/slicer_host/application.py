"""Enough of the desktop application to open a module's panel.

The Qt binding is open. Where ``qt`` is already loaded, as in a program that embeds the real PythonQt, it is used as it
is; otherwise PySide6 stands in. Where SLICER_SOURCE names a checkout of Slicer, its own base classes are used.
"""

import importlib.util
import os
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType, SimpleNamespace

import slicer

from slicer_host.mrml import application_logic

ROOT = Path(__file__).resolve().parents[2]


class _Signals:
    """Keeps what is connected by signature, for a test to emit."""

    def __init__(self):
        self.slots = {}

    def connect(self, signature, slot):
        self.slots.setdefault(signature, []).append(slot)

    def disconnect(self, signature, slot):
        self.slots.pop(signature, None)


@cache
def start():
    """Set ``slicer.app``. Raises ImportError, naming it, if a system library that Qt needs is missing."""
    logic = application_logic()
    if "qt" not in sys.modules:
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
        from slicer_host import qt_adapter

        qt_adapter.install()
    import qt

    signals, settings = _Signals(), qt.QSettings(f"{logic.GetTemporaryPath()}/Slicer.ini", qt.QSettings.IniFormat)
    slicer.app = SimpleNamespace(
        applicationName="Slicer",
        applicationLogic=lambda: logic,
        connect=signals.connect,
        slots=signals.slots,
        moduleManager=_Signals,
        processEvents=lambda: qt.QApplication.processEvents(),
        testingEnabled=lambda: True,  # no dialog opens
        translate=lambda context, text: text,
        userSettings=lambda: settings,
    )
    if source := os.environ.get("SLICER_SOURCE"):
        sys.modules.setdefault("ctk", ModuleType("ctk"))
        slicer.__path__.append(str(Path(source, "Base", "Python", "slicer")))
    else:
        from slicer_host import scripted_module

        sys.modules["slicer.ScriptedLoadableModule"] = scripted_module
        sys.modules["slicer.i18n"] = SimpleNamespace(tr=lambda text: text, translate=slicer.app.translate)


def start_or_skip():
    try:
        start()
    except ImportError as error:
        import pytest

        pytest.skip(f"Qt cannot be loaded: {error}")


def load_module(name, folder=None):
    """Run a module's entry file and make its module object, as Slicer does at start-up."""
    path = Path(folder or ROOT / name, f"{name}.py")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    spec = importlib.util.spec_from_file_location(name, path)
    entry = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(entry)
    description = SimpleNamespace(path=str(path), name=name)
    setattr(slicer.modules, name.lower(), description)
    description.instance = getattr(entry, name)(description)
    assert hasattr(entry, f"{name}Widget")
    return entry


@contextmanager
def open_panel(name, folder=None):
    """A module's widget, entered. An exception in a slot or observer, which Slicer would only print, is raised."""
    import qt

    errors, usual_hook = [], sys.excepthook
    sys.excepthook = lambda kind, error, traceback: errors.append(error.with_traceback(traceback))
    load_module(name, folder)

    def current():
        return getattr(slicer.modules, f"{name}Widget")

    class Representation(qt.QWidget):
        isEntered = False

        def reload(self):
            setattr(slicer.modules, f"{name}Widget", getattr(sys.modules[name], f"{name}Widget")(self))
            current().setup()

    parent = Representation()
    parent.setLayout(qt.QVBoxLayout())
    getattr(slicer.modules, name.lower()).widgetRepresentation = lambda: parent
    try:
        parent.reload()
        parent.isEntered = True
        current().enter()
        yield current()
        settle(current())
    finally:
        current().cleanup()
        for child in slicer.util.findChildren(parent):
            if hasattr(child, "currentNode"):
                child.setMRMLScene(None)
        sys.excepthook = usual_hook
        if errors:
            raise errors[0]


def settle(widget):
    """Run the event loop until the panel has nothing left to do, without waiting for its timers."""
    timers = (widget.following.points_timer, widget.following.edits_timer)
    delays_ms = [timer.interval for timer in timers]
    while any(timer.isActive() for timer in timers):
        for timer in timers:
            timer.interval = 0
        slicer.app.processEvents()
    for timer, delay_ms in zip(timers, delays_ms, strict=True):
        timer.interval = delay_ms
