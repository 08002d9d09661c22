build_scripted_folder(PriorMeanShift WITH_GENERIC_TESTS)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT PriorMeanShift.py)
endif()
