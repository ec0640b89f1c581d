# Defines PkgConfig::SimGrid. ResourceSolver uses SimGrid's kernel classes, whose behavior may change in any release,
# so an untested version is refused. Add a version only after tests/world and tests/golden pass with it.
set(FAULTLINE_SIMGRID_VERSIONS 3.32 4.1)

pkg_check_modules(SimGrid REQUIRED QUIET IMPORTED_TARGET simgrid)
if(NOT SimGrid_VERSION IN_LIST FAULTLINE_SIMGRID_VERSIONS)
  list(JOIN FAULTLINE_SIMGRID_VERSIONS " or " supported_versions)
  message(FATAL_ERROR "Faultline requires SimGrid ${supported_versions}, but ${SimGrid_PREFIX} has the untested version "
                      "${SimGrid_VERSION}. Set PKG_CONFIG_PATH to the directory of a tested version's simgrid.pc, and "
                      "delete ${CMAKE_BINARY_DIR}.")
endif()
