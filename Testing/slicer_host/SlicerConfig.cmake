# Stands in for a Slicer build tree: scripts and resources are copied to one folder, as the real macro does.
set(nothing ${CMAKE_BINARY_DIR}/nothing.cmake)
file(WRITE ${nothing} "")
set(Slicer_USE_FILE ${nothing})
set(Slicer_EXTENSION_GENERATE_CONFIG ${nothing})
set(Slicer_EXTENSION_CPACK ${nothing})

function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(MODULE "WITH_GENERIC_TESTS" "NAME" "SCRIPTS;RESOURCES" ${ARGN})
  foreach(file ${MODULE_SCRIPTS} ${MODULE_RESOURCES})
    configure_file(${file} ${CMAKE_BINARY_DIR}/qt-scripted-modules/${file} COPYONLY)
  endforeach()
endfunction()

# Tests are listed under the names that the real macro gives them.
option(BUILD_TESTING "" ON)
enable_testing()
function(slicer_add_python_unittest)
  cmake_parse_arguments(TEST "" "SCRIPT" "" ${ARGN})
  get_filename_component(name ${TEST_SCRIPT} NAME_WE)
  get_filename_component(script ${TEST_SCRIPT} ABSOLUTE)
  add_test(NAME py_${name} COMMAND ${CMAKE_COMMAND} -E cat ${script})
endfunction()
