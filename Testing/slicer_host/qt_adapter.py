"""PythonQt's calling rules over PySide6. Every Qt object hides behind a proxy, so PySide's own spellings fail."""

import enum
import inspect
import sys
from types import ModuleType

import numpy as np
from PySide6 import QtCore, QtGui, QtUiTools, QtWidgets

from slicer_host import qt_widgets

_proxy_classes = {}
_proxies = {}
_connections = {}


def _is_qt(cls):
    return cls.__module__.startswith(("PySide6", qt_widgets.__name__))


def _wrap(value):
    if isinstance(value, enum.Enum) and _is_qt(type(value)):
        return _Enum(value)
    if isinstance(value, list | tuple):
        return tuple(map(_wrap, value))
    if isinstance(value, type) or not _is_qt(type(value)):
        return value
    return _proxies.get(id(value)) or _bind(object.__new__(_proxy_class(type(value))), value)


def _bind(proxy, raw):
    proxy.__dict__["_raw"] = raw
    if isinstance(raw, QtCore.QObject):
        _proxies[id(raw)] = proxy
    return proxy


def _unwrap(value):
    if isinstance(value, list | tuple):
        return [_unwrap(each) for each in value]
    if isinstance(value, np.generic):
        return value.item()
    return value._raw if isinstance(value, _Proxy | _ProxyType | _Enum) else value


def _positional_only(function):
    return lambda *arguments: _wrap(function(*map(_unwrap, arguments)))


def _has_property(raw, name):
    # PythonQt hides QTimer's singleShot property behind the static function of that name.
    return name != "singleShot" and isinstance(raw, QtCore.QObject) and raw.metaObject().indexOfProperty(name) >= 0


class _Enum(int):
    """Enums are plain integers in PythonQt."""

    def __new__(cls, raw):
        self = super().__new__(cls, raw.value)
        self._raw = raw
        return self

    def __or__(self, other):
        return _Enum(self._raw | other._raw) if isinstance(other, _Enum) else int(self) | other


class _Signal:
    def __init__(self, sender, name):
        self._sender, self._name = sender, name
        self._connected = _connections.setdefault((id(sender), name), [])

    def __call__(self, *arguments):
        getattr(self._sender, self._name).emit(*map(_unwrap, arguments))

    def connect(self, function, argument_count=None):
        """PythonQt drops surplus arguments only for plain functions and methods."""
        if inspect.isfunction(function) or inspect.ismethod(function):
            parameters = inspect.signature(function).parameters.values()
            if all(each.kind != each.VAR_POSITIONAL for each in parameters):
                argument_count = len(parameters) if argument_count is None else min(len(parameters), argument_count)

        def slot(*arguments):
            if self._name == "clicked" and not arguments:
                arguments = (self._sender.isChecked(),)
            function(*map(_wrap, arguments[:argument_count]))

        self._connected.append(slot)
        getattr(self._sender, self._name).connect(slot)
        return True


class _ProxyType(type):
    def __getattr__(cls, name):
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(cls._raw, name)
        return _positional_only(value) if callable(value) and not isinstance(value, type) else _wrap(value)


class _Proxy(metaclass=_ProxyType):
    def __init__(self, *arguments):
        _bind(self, type(self)._raw(*map(_unwrap, arguments)))

    def __getattr__(self, name):
        raw = self._raw
        name = "objectName" if name == "name" and isinstance(raw, QtCore.QObject) else name
        if _has_property(raw, name):  # a property hides its getter
            return _wrap(raw.property(name))
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(raw, name)
        if isinstance(value, QtCore.SignalInstance):
            return _Signal(raw, name)
        return _positional_only(value) if callable(value) else _wrap(value)

    def __setattr__(self, name, value):
        raw = self.__dict__.get("_raw")
        if _has_property(raw, name):
            if not raw.setProperty(name, _unwrap(value)):
                raise AttributeError(f"Property '{name}' does not accept {value!r}")
        elif type(self) in _proxy_classes.values():
            raise AttributeError(f"'{name}' does not exist, and C++ objects take no new attributes")
        else:
            self.__dict__[name] = value

    def __eq__(self, other):
        return self._raw == _unwrap(other)

    def __bool__(self):
        """An empty layout is false, so ``slicer.util.childWidgetVariables`` skips it."""
        return not isinstance(self._raw, QtWidgets.QLayout) or self._raw.count() > 0

    def __hash__(self):
        return id(self._raw)

    def connect(self, signature, function):
        name, arguments = signature.rstrip(")").split("(")
        if self._raw.metaObject().indexOfSignal(signature.replace("vtkMRMLNode*", "PyObject")) < 0:
            raise ValueError(f"There is no signal {signature}")  # Slicer would only print a warning
        return _Signal(self._raw, name).connect(function, arguments.count(",") + bool(arguments))


def _proxy_class(raw):
    if raw not in _proxy_classes:
        base = raw.__bases__[0]
        _proxy_classes[raw] = _ProxyType(raw.__name__, (_proxy_class(base) if _is_qt(base) else _Proxy,), {"_raw": raw})
    return _proxy_classes[raw]


class _UiLoader(QtUiTools.QUiLoader):
    def createWidget(self, class_name, parent=None, name=""):
        if class_name.startswith("Q"):
            return super().createWidget(class_name, parent, name)
        widget = getattr(qt_widgets, class_name)(parent)
        widget.setObjectName(name)
        _wrap(widget)  # keeps its Python half alive
        return widget


def install():
    """Start Qt and make ``import qt`` work."""

    def find(name):
        for module in (QtCore, QtGui, QtWidgets):
            if name.startswith("Q") and hasattr(module, name):
                return _proxy_class(getattr(module, name))
        raise AttributeError(name)

    qt = sys.modules["qt"] = ModuleType("qt")
    qt.__getattr__, qt.QUiLoader = find, _proxy_class(_UiLoader)
    _wrap(QtWidgets.QApplication([]))
