"""Taking in a folder's label file that a person has edited in place, in Slicer or any other program."""

from dataclasses import replace

from meanshiftseg.files.labels import Labels
from meanshiftseg.files.messages import one_line
from meanshiftseg.measurement.compact import region_in
from meanshiftseg.study.editing import as_drawn, edited
from meanshiftseg.study.observation import same_voxels
from meanshiftseg.study.scan import Stack
from meanshiftseg.study.study import Finding, Study
from meanshiftseg.study.table import entries


def with_label_edits(study: Study, scan_index: int, labels: Labels, stack: Stack) -> Study:
    """The study with one scan's outlines and names as the file has them. A new segment becomes a finding."""
    scan = study.scans[scan_index]
    listed = [entry for entry in entries(study, scan_index) if entry.observation.has_outline]
    known_labels = {entry.label for entry in listed}
    by_label = {segment.label: segment for segment in labels.segments}
    findings = []
    for entry in listed:
        finding = entry.finding
        observation = finding.observations[scan_index]
        segment = by_label.get(entry.label)
        region = region_in(stack.image, segment.region) if segment else None
        if not same_voxels(region, observation.region):
            finding = finding.with_observation(scan_index, edited(study.method, observation, region, stack))
        if segment and segment.name and segment.name != one_line(finding.name):
            finding = replace(finding, name=segment.name)
        findings.append(finding)
    added = [segment for segment in labels.segments if segment.label not in known_labels]
    for number, segment in enumerate(added, study.last_number + 1):
        inside = region_in(stack.image, segment.region)
        observation = edited(study.method, as_drawn(replace(inside, unit=scan.unit), scan.parameters), inside, stack)
        name = segment.name or study.method.default_name(number)
        findings.append(Finding(number=number, name=name, observations={scan_index: observation}))
    return study.with_findings(findings)
