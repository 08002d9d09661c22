"""Saving a person's study into a folder, from the command line or from Slicer. The folder may be a cohort's case."""

from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from meanshiftseg.cohort.summary import Cohort
from meanshiftseg.errors import InputError
from meanshiftseg.files.lock import holding
from meanshiftseg.files.recipe import Extras
from meanshiftseg.store.folder import StudyFolder
from meanshiftseg.study.merge import merge
from meanshiftseg.study.scan import Stack
from meanshiftseg.study.study import Study
from meanshiftseg.translation import tr as _


def save_study(
    out: Path,
    study: Study,
    stacks: Mapping[int, Stack],
    extras: Extras,
    *,
    top_index: int = 0,
    seen: Collection[str] = (),
) -> Study:
    """Join a study with the one in the folder, write it, and bring its cohort's table up to date.

    ``top_index`` is the scan to put at the top of a new folder, and ``seen`` is as for ``merge``. Returns the study
    that was written.
    """
    out = out.resolve()
    check_can_save(out)
    with ExitStack() as locks:
        cohort = None
        if Cohort.is_at(out.parent):
            locks.enter_context(holding(out.parent))
            cohort = Cohort(out.parent)
        case_name = cohort and cohort.case_in(out)
        if cohort and case_name:
            cohort.check_writable(study.method)
        locks.enter_context(holding(out))
        folder = StudyFolder(out)
        if stored := folder.read_for(study.method.name, stacks):
            study = merge(stored, study, seen)
        elif case_name and (folder.read() or top_index):
            raise InputError(
                _("{folder} is a cohort's case of another image; give that image, or choose another folder.").format(
                    folder=out.name
                )
            )
        if not (stored and (case_name or folder.top_index == top_index)):
            folder.top_index = top_index
        study = _named(study)
        folder.write(study, stacks, extras)
        if cohort and case_name:
            cohort.write({case_name: ""})
    return study


def check_can_save(out: Path) -> None:
    """Raise if the folder is a cohort's, or has a file in the way."""
    if Cohort.is_at(out):
        raise InputError(
            _("{folder} holds a cohort; give one of its cases' folders, or another folder.").format(folder=out.name)
        )
    StudyFolder(out).check_writable()


def _named(study: Study) -> Study:
    return study.with_findings(
        replace(each, name=study.method.default_name(each.number)) for each in study.findings if not each.name
    )
