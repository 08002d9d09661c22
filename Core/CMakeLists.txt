# The package lands beside the two modules, where they import it from.
build_scripted_folder(MeanShiftSegmentationCore)
