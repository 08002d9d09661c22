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
