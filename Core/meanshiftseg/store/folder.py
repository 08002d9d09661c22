"""A result folder as a store of one study. ``study.json`` holds the study, and the other files are views of it."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path, PurePosixPath

from meanshiftseg.errors import InputError
from meanshiftseg.files.folder import FORMAT_VERSION, OutputFolder
from meanshiftseg.files.labels import Labels, read_labels
from meanshiftseg.files.recipe import Extras
from meanshiftseg.files.settings import check_format_version
from meanshiftseg.files.text import read_json
from meanshiftseg.report.export import (
    DICOM_FOLDER,
    LABELS,
    RECORD,
    RUN_FILES,
    SEGMENTATION,
    Listing,
    write_outlines,
    write_tables,
)
from meanshiftseg.report.filing import Filing
from meanshiftseg.report.items import Item, scan_folders
from meanshiftseg.store import codec, format_1
from meanshiftseg.store.label_edits import with_label_edits
from meanshiftseg.study.placement import is_image_of, reoriented, with_surroundings
from meanshiftseg.study.scan import Scan, Stack
from meanshiftseg.study.study import Study
from meanshiftseg.translation import tr as _

STUDY = "study.json"
ROWS = format_1.ROWS
"""The top scan's rows and all scans' items. A cohort's tables are built from them, without opening every study."""

_EDITED_FOLDER = "edited"


class StudyFolder:
    """Make one while ``holding`` the folder, if it is to be written.

    Attributes
    ----------
    filing
        As it was stored, once the study has been read.
    """

    def __init__(self, path: Path) -> None:
        self.files = OutputFolder(path)
        self.path = self.files.path
        self.filing = Filing()
        self._taken_in: list[str] = []

    def read(self) -> Study | None:
        """The study as it was last written; None if the folder holds none."""
        try:
            if (self.path / STUDY).is_file():
                document = json.loads((self.path / STUDY).read_bytes())
                check_format_version(self.path / STUDY, document, FORMAT_VERSION)
                self.filing = Filing(document["top_scan"], document.get("case", ""), document.get("links", {}))
                return codec.study_from(document)
            if self.files.has(RECORD) and self.files.has(LABELS) and self.files.format_version == 1:
                return format_1.read_folder(self.files)
        except InputError:
            raise
        except codec.DAMAGE:
            raise InputError(
                _("The study in {folder} is damaged; restore it from a backup, or move the folder away.").format(
                    folder=self.path.name
                )
            ) from None
        return None

    def is_current(self, stamp: str) -> bool:
        """Whether it was finished from the inputs that ``stamp`` stands for, and has no edit left to take in."""
        if not self.files.is_current(stamp):
            return False
        edited = self.files.edited_files()
        return ROWS not in edited and not any(_is_readable(self.path / name) for name in edited if _is_label_file(name))

    def on_images(self, study: Study, stacks: Mapping[int, Stack]) -> Study:
        """The stored study on its scans' images, with what has been edited in their label files taken in."""
        edited_files = list(filter(_is_label_file, self.files.edited_files()))
        for index, stack in stacks.items():
            study = with_surroundings(reoriented(study, index, stack.image.grid), index, stack.image)
            subfolder = scan_folders(study, self.filing.top_index).get(index)
            own = [name for name in edited_files if name.rpartition("/")[0] == subfolder]
            if len(own) > 1:
                raise InputError(
                    _(
                        "Both {first} and {second} in {folder} were edited; move away the one that is not to count."
                    ).format(first=own[0], second=own[1], folder=self.path.name)
                )
            for name in own:
                study = with_label_edits(study, index, self._read_edited(name, study.scans[index]), stack)
                self._taken_in.append(name)
        return study

    def read_for(self, method_name: str, stacks: Mapping[int, Stack]) -> Study | None:
        """What a run on these images must take into account. A scan of another image is left out.

        Raises
        ------
        InputError
            If that would lose a person's work.
        """
        if (study := self.read()) is None:
            return None
        others = [
            index
            for index, stack in stacks.items()
            if index < len(study.scans)
            and not (study.method.name == method_name and is_image_of(study, index, stack.image))
        ]
        first_other = min(others, default=len(study.scans))
        kept = study.with_findings(
            replace(each, observations={index: one for index, one in each.observations.items() if index < first_other})
            for each in study.findings
        )
        lost = [each for index in range(first_other, len(study.scans)) for each in study.observations(index).values()]
        if any(observation.is_personal for observation in lost):
            raise InputError(
                _("{folder} holds a person's work on another image; give that image, or choose another folder.").format(
                    folder=self.path.name
                )
            )
        if first_other == 0:
            self.filing = replace(self.filing, top_index=0)
            return None
        own_stacks = {index: stack for index, stack in stacks.items() if index < first_other}
        return self.on_images(replace(kept, scans=study.scans[:first_other]), own_stacks)

    def check_writable(self) -> None:
        """Raise before any work is done if a file is in the way. An edited label file is not: it will be taken in."""
        replaceable = [ROWS, *filter(_is_label_file, self.files.edited_files())]
        self.files.check_writable((*RUN_FILES, STUDY), except_for=replaceable)

    def write(self, study: Study, stacks: Mapping[int, Stack], extras: Extras, stamp: str = "") -> None:
        """Replace the folder's files, whole or not at all. An edited label file is kept in a subfolder."""
        for name in (ROWS, *self._taken_in):
            self.files.release(name)
        with self.files.replacing(stamp) as staging:
            write_study(staging, study, stacks, extras, self.filing)
            for name in self._taken_in:
                self._keep_copy(name)

    def write_reviews(self, study: Study) -> None:
        """Like ``write``, for a study of which only the reviews have changed, and so without its images.

        DICOM files, which hold the verdicts, cannot be made again that way. They go, and the next batch redoes them.
        """
        self.files.release(ROWS)
        kept = {name for name in self.files.names() if not name.startswith(f"{DICOM_FOLDER}/")}
        stamp = self.files.stamp if kept == self.files.names() else None
        with self.files.replacing(stamp or "", kept) as staging:
            _write_tables_and_study(staging, study, self.filing, self.path)

    def _read_edited(self, name: str, scan: Scan) -> Labels:
        try:
            return read_labels(self.path / name, scan.source.slicer_scale)
        except InputError:
            raise InputError(
                _("{file} in {folder} was edited, and cannot be read; move it away, or save it again.").format(
                    file=name, folder=self.path.name
                )
            ) from None

    def _keep_copy(self, name: str) -> None:
        """The person's own file may hold more than outlines and names."""
        copies = (self.path / _EDITED_FOLDER / str(number) / name for number in count(1))
        copy = next(path for path in copies if not path.exists())
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(self.path / name, copy)


def _is_label_file(name: str) -> bool:
    return PurePosixPath(name).name in (LABELS, SEGMENTATION)


def _is_readable(path: Path) -> bool:
    try:
        read_labels(path)
    except InputError:
        return False
    return True


def read_listing(folder: Path) -> Listing | None:
    """None if it cannot be had."""
    try:
        document = read_json(folder / ROWS)
        return Listing(list(document["rows"]), [Item(**each) for each in document["items"]])
    except (InputError, KeyError, TypeError):
        pass
    try:  # it is only a copy, which format 1 lacks
        store = StudyFolder(folder)
        study = store.read()
        return Listing.of(study, store.filing.top_index) if study else None
    except InputError:
        return None


def write_study(folder: Path, study: Study, stacks: Mapping[int, Stack], extras: Extras, filing: Filing) -> None:
    """Write a study and its views into a new folder, with no protection."""
    images = {index: stack.image for index, stack in stacks.items()}
    write_outlines(folder, study, images, extras, filing.top_index)
    _write_tables_and_study(folder, study, filing, folder)
    if extras.dicom:
        from meanshiftseg.report.dicom.export import write_dicom  # it needs a library that is an extra

        write_dicom(folder / DICOM_FOLDER, study, images, filing)


def _write_tables_and_study(folder: Path, study: Study, filing: Filing, pictures_in: Path) -> None:
    listing = Listing.of(study, filing.top_index)
    write_tables(folder, study, listing, filing, pictures_in)
    filed = {"top_scan": filing.top_index, "case": filing.case, "links": dict(filing.links)}
    (folder / STUDY).write_text(json.dumps(codec.study_document(study) | filed), encoding="utf-8")
    (folder / ROWS).write_text(
        json.dumps({"rows": listing.rows, "items": list(map(vars, listing.items))}), encoding="utf-8"
    )
