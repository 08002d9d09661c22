"""DICOM series made by code, with a header full of identifiers."""

import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, EnhancedCTImageStorage, ExplicitVRLittleEndian, generate_uid

IDENTIFIERS = {
    "PatientName": "SECRETNAME^TEST",
    "PatientID": "SECRETID",
    "PatientBirthDate": "19510203",
    "AccessionNumber": "SECRETACCESSION",
    "InstitutionName": "SECRETPLACE",
    "SeriesDescription": "SECRETDESCRIPTION",
    "StudyInstanceUID": "1.2.3.777777.1",
}


def slice_datasets(volume, *, number=1, slope=1, intercept=-1024, date="20200131"):
    """One CT dataset for each plane of a ``Volume``."""
    grid, datasets = volume.grid, []
    for k, plane in enumerate(volume.voxels):
        dataset = _dataset(CTImageStorage, number, date, np.rint((plane - intercept) / slope))
        dataset.ImagePositionPatient = _decimals(grid.to_lps((k, 0, 0)))
        dataset.ImageOrientationPatient = _decimals((grid.steps_lps / grid.spacing_kji).T[:0:-1].ravel())
        dataset.PixelSpacing = _decimals(grid.spacing_kji[1:])
        dataset.RescaleSlope, dataset.RescaleIntercept = slope, intercept
        datasets.append(dataset)
    return datasets


def multi_frame(datasets):
    """The same slices as one Enhanced CT dataset."""
    first = datasets[0]
    merged = _dataset(EnhancedCTImageStorage, first.SeriesNumber, first.StudyDate, first.pixel_array)
    merged.NumberOfFrames = len(datasets)
    merged.PixelData = b"".join(each.PixelData for each in datasets)
    shared = _item(
        PlaneOrientationSequence=[_item(ImageOrientationPatient=first.ImageOrientationPatient)],
        PixelMeasuresSequence=[_item(PixelSpacing=first.PixelSpacing)],
    )
    merged.SharedFunctionalGroupsSequence = [shared]
    merged.PerFrameFunctionalGroupsSequence = [
        _item(
            PlanePositionSequence=[_item(ImagePositionPatient=each.ImagePositionPatient)],
            PixelValueTransformationSequence=[
                _item(RescaleSlope=each.RescaleSlope, RescaleIntercept=each.RescaleIntercept)
            ],
        )
        for each in datasets
    ]
    return merged


def save(datasets, folder):
    """Write each under its random UID, so that names say nothing about order."""
    folder.mkdir(parents=True, exist_ok=True)
    for dataset in datasets:
        dataset.save_as(folder / dataset.SOPInstanceUID, enforce_file_format=True)
    return folder


def _dataset(kind, number, date, stored):
    dataset = _item(
        **IDENTIFIERS,
        SOPClassUID=kind,
        SOPInstanceUID=generate_uid("1.2.3.777777."),
        SeriesInstanceUID=f"1.2.3.777777.2.{number}",
        SeriesNumber=number,
        StudyDate=date,
        Modality="CT",
    )
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.set_pixel_data(stored.astype(np.int16), "MONOCHROME2", 16, generate_instance_uid=False)
    return dataset


def _item(**elements):
    item = Dataset()
    item.update(elements)
    return item


def _decimals(values):
    return [f"{value:.6f}" for value in values]
