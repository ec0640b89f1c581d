# find_package(faultline) gives faultline::session, the library API, and faultline::program, the whole command.
include(${CMAKE_CURRENT_LIST_DIR}/toolchain.cmake)
include(CMakeFindDependencyMacro)
find_dependency(Boost CONFIG COMPONENTS iostreams)
find_dependency(pugixml)
find_dependency(yaml-cpp)
find_dependency(PkgConfig)
include(${CMAKE_CURRENT_LIST_DIR}/simgrid.cmake)

include(${CMAKE_CURRENT_LIST_DIR}/faultline-targets.cmake)
target_compile_features(faultline::session INTERFACE cxx_std_23)
target_compile_definitions(faultline::session INTERFACE FAULTLINE_WORKER_PROGRAM="$<TARGET_FILE:faultline::faultline>")
