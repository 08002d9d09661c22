build_scripted_folder(MSGVFSurface WITH_GENERIC_TESTS)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT MSGVFSurface.py)
endif()
