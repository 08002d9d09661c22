"""One writer at a time holds a folder."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from meanshiftseg.errors import InputError
from meanshiftseg.translation import tr as _

LOCK_FILE = ".meanshiftseg.lock"


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Make the folder if needed, and keep other writers out of it. A folder that stays empty is removed again.

    SQLite's file lock ships with every Python, works on every system, and ends with its process however that ends.
    """
    if file := next(filter(Path.is_file, (folder, *folder.parents)), None):
        raise InputError(_("{file} is a file; give a folder for the output.").format(file=file.name))
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / LOCK_FILE).touch()
    with closing(sqlite3.connect(folder / LOCK_FILE, timeout=0)) as connection:
        try:
            connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            # Any other error comes from a network drive that has no locks, where writing must still work.
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError(
                    _("Another run is writing to {folder}; wait for it to finish, or choose another folder.").format(
                        folder=folder.name
                    )
                ) from None
        try:
            yield
        finally:
            if [path.name for path in folder.iterdir()] == [LOCK_FILE]:
                connection.close()  # Windows cannot remove an open file
                with suppress(OSError):
                    (folder / LOCK_FILE).unlink()
                    if is_new:
                        folder.rmdir()
