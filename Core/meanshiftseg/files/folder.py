"""Output folders that are written all or nothing, and that never lose a file which is not ours to replace."""

import hashlib
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath

from meanshiftseg.errors import InputError
from meanshiftseg.files.settings import FORMAT_VERSION, check_format_version
from meanshiftseg.files.text import read_json, write_json

_LEDGER = ".meanshiftseg.json"
_STAGING_PREFIX = ".meanshiftseg-partial-"


class OutputFolder:
    """A folder with a ledger of the files that we wrote there, by content.

    While files are being replaced the ledger lists the old and the new contents, and has no stamp. A process killed at
    any moment therefore leaves a folder that is known to be unfinished, and whose files are all known to be ours.
    """

    def __init__(self, path: Path) -> None:
        self.path = path = path.absolute()  # "." has no name
        self._stamp: str | None = None
        self._digests: dict[str, list[str]] = {}
        if (path / _LEDGER).is_file():
            self._read_ledger()

    def is_current(self, stamp: str) -> bool:
        """Whether the folder was finished from the inputs that ``stamp`` stands for, and still has all its files."""
        return self._stamp == stamp and all((self.path / name).is_file() for name in self._digests)

    def edited_files(self) -> list[str]:
        return [name for name in self._digests if self._is_protected(name)]

    def check_writable(self, names: Iterable[str]) -> None:
        """Raise if writing would lose an edited result, or a file by one of these names that we did not write."""
        if file := next(filter(Path.is_file, (self.path, *self.path.parents)), None):
            raise InputError(f"{file.name} is a file; give a folder for the output.")
        for name in sorted({*self._digests, *names}):
            if self._is_protected(name):
                why = "was edited after it was written" if name in self._digests else "was not written by meanshiftseg"
                raise InputError(f"{name} in {self.path.name} {why}; move it away, or choose another output folder.")

    @contextmanager
    def replacing(self, stamp: str = "") -> Iterator[Path]:
        """An empty folder to write in. If the block succeeds, its files take the place of our earlier ones."""
        self.check_writable(())
        is_new = not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        for abandoned in self.path.glob(f"{_STAGING_PREFIX}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        try:
            with tempfile.TemporaryDirectory(prefix=_STAGING_PREFIX, dir=self.path) as staging:
                yield Path(staging)
                self._commit(Path(staging), stamp)
        finally:
            if is_new:
                _remove_if_empty(self.path)

    def _read_ledger(self) -> None:
        try:
            ledger = read_json(self.path / _LEDGER)
            digests = {name: list(each) for name, each in ledger["files"].items() if _stays_inside(name)}
        except (AttributeError, InputError, KeyError, TypeError):
            return  # with a damaged ledger, no file counts as ours
        check_format_version(self.path / _LEDGER, ledger)
        self._stamp, self._digests = ledger.get("stamp"), digests

    def _commit(self, staging: Path, stamp: str) -> None:
        new = {file.relative_to(staging).as_posix(): [_digest(file)] for file in staging.rglob("*") if file.is_file()}
        self.check_writable(new)
        both = {name: self._digests.get(name, []) + new.get(name, []) for name in self._digests | new}
        # Whatever needs room on the disk comes before the first file moves.
        _write_ledger(staging / "during", both, None)
        _write_ledger(staging / "after", new, stamp)
        for parent in {(self.path / name).parent for name in new}:
            parent.mkdir(parents=True, exist_ok=True)
        (staging / "during").replace(self.path / _LEDGER)
        for name in new:
            (staging / name).replace(self.path / name)
        self._remove(self._digests.keys() - new.keys())
        (staging / "after").replace(self.path / _LEDGER)
        self._stamp, self._digests = stamp, new

    def _remove(self, names: Collection[str]) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)
        for parent in sorted({parent for name in names for parent in Path(name).parents}, reverse=True):
            _remove_if_empty(self.path / parent)

    def _is_protected(self, name: str) -> bool:
        file = self.path / name
        return file.exists() and not (name in self._digests and file.is_file() and _digest(file) in self._digests[name])


def _write_ledger(path: Path, digests: Mapping[str, list[str]], stamp: str | None) -> None:
    write_json(path, {"format_version": FORMAT_VERSION, "stamp": stamp, "files": digests})


def _stays_inside(name: str) -> bool:
    path = PureWindowsPath(name)  # which takes both kinds of slash
    return not path.anchor and ".." not in path.parts


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
