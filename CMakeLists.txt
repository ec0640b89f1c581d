cmake_minimum_required(VERSION 4.4)
project(faultline VERSION 0.3.0 LANGUAGES CXX)

include(cmake/toolchain.cmake)
include(cmake/unity.cmake)

# Clang would otherwise take the system's standard library, which may be older than that of the g++ on PATH.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND NOT CMAKE_CXX_FLAGS MATCHES --gcc-install-dir)
  execute_process(COMMAND g++ -print-libgcc-file-name OUTPUT_VARIABLE libgcc COMMAND_ERROR_IS_FATAL ANY)
  cmake_path(GET libgcc PARENT_PATH gcc_directory)
  string(APPEND CMAKE_CXX_FLAGS " --gcc-install-dir=${gcc_directory}")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
include(cmake/simgrid.cmake)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS iostreams)
find_package(cereal REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 3.3 REQUIRED NO_MODULE)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)
find_package(yaml-cpp REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wold-style-cast
                    -Woverloaded-virtual)
add_compile_options($<$<CONFIG:Release>:-O2>) # in place of -O3

# One library from all the sources in some directories. HEADERS names libraries that are only headers,
# which a program that links an installed layer does not need.
function(faultline_layer name directories)
  cmake_parse_arguments(PARSE_ARGV 2 uses "" "" "PUBLIC;PRIVATE;HEADERS")
  list(TRANSFORM directories APPEND "/*.[ch]pp" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_library(${name} STATIC ${sources})
  faultline_set_unity_groups(${name})
  string(REPLACE faultline_ "" short_name ${name})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX EXPORT_NAME ${short_name})
  set_property(GLOBAL APPEND PROPERTY FAULTLINE_LAYERS ${name})
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  list(TRANSFORM uses_HEADERS REPLACE ".+" "$<BUILD_INTERFACE:\\0>")
  target_link_libraries(${name} PUBLIC ${uses_PUBLIC} PRIVATE ${uses_HEADERS} ${uses_PRIVATE})
endfunction()

faultline_layer(faultline_core sim/core)
faultline_layer(faultline_scenario sim/scenario PUBLIC faultline_core)
faultline_layer(faultline_parser sim/parser PUBLIC faultline_scenario
                PRIVATE Boost::iostreams pugixml::pugixml ${CSV_LIBRARY} HEADERS nlohmann_json::nlohmann_json)
faultline_layer(faultline_world "sim/kernel;sim/resources;sim/faults;sim/world"
                PUBLIC faultline_scenario PRIVATE PkgConfig::SimGrid HEADERS Boost::headers)
faultline_layer(faultline_models models PUBLIC faultline_world HEADERS Eigen3::Eigen Boost::headers)
faultline_layer(faultline_execution "analysis/statistics;analysis/trace;analysis/metrics;analysis/execution"
                PUBLIC faultline_models faultline_parser HEADERS Boost::headers cereal::cereal)
faultline_layer(faultline_analysis "analysis/experiment;analysis/storage;analysis/report;analysis/export"
                PUBLIC faultline_execution HEADERS Boost::headers nlohmann_json::nlohmann_json)
faultline_layer(faultline_import analysis/import PUBLIC faultline_analysis
                PRIVATE yaml-cpp HEADERS nlohmann_json::nlohmann_json)
faultline_layer(faultline_session analysis/api PUBLIC faultline_import)
faultline_layer(faultline_tools tools/cli PUBLIC faultline_session HEADERS CLI11::CLI11)
faultline_layer(faultline_program tools/program PUBLIC faultline_tools)

add_executable(faultline tools/main.cpp)
faultline_set_unity_groups(faultline)
# The suffix keeps the stored results of an unreleased build apart from those of the release.
target_compile_definitions(faultline_execution PUBLIC FAULTLINE_VERSION="${PROJECT_VERSION}-dev")
target_link_libraries(faultline PRIVATE faultline_program)
# jemalloc takes a fifth off a run. Sanitizers bring an allocator of their own.
if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  pkg_check_modules(jemalloc REQUIRED IMPORTED_TARGET jemalloc)
  target_link_libraries(faultline PRIVATE PkgConfig::jemalloc)
endif()

add_custom_target(parameters-page COMMAND faultline params --markdown > ${PROJECT_SOURCE_DIR}/docs/parameters.md
                  COMMENT "Writing docs/parameters.md")

include(cmake/page.cmake)

get_property(layers GLOBAL PROPERTY FAULTLINE_LAYERS)
option(FAULTLINE_QUICK_BUILD "Compile the layers that no simulated run spends time in at -Og" OFF)
set(engine_layers ${layers})
if(FAULTLINE_QUICK_BUILD)
  set(quick_layers parser analysis import session tools program)
  list(TRANSFORM quick_layers PREPEND faultline_)
  list(REMOVE_ITEM engine_layers ${quick_layers})
  foreach(layer IN LISTS quick_layers)
    target_compile_options(${layer} PRIVATE -Og)
    faultline_share_precompiled_headers(${layer}) # their macros differ, so each has its own
  endforeach()
endif()
faultline_share_precompiled_headers(${engine_layers})

enable_testing()
set(test_seconds 600)
if(CMAKE_CXX_FLAGS MATCHES -fsanitize)
  set(test_seconds 3600) # Each run is a fork, which AddressSanitizer makes slow.
endif()
add_subdirectory(tests)
include(tests/release.cmake)
include(cmake/tidy.cmake)
include(cmake/install.cmake)
include(cmake/package.cmake)
