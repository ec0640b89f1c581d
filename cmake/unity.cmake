# Most of the compiler's time goes into library headers, so the sources of each directory form one unity group. Names
# in anonymous namespaces must therefore be unique within a directory.
option(CMAKE_UNITY_BUILD "Compile each directory as one file; turn it off for an editor's index" ON)

# Assigns the target's sources to groups named after their directories, such as models-flink. The global property
# FAULTLINE_UNITY_FILES lists the files that CMake generates for them.
function(faultline_set_unity_groups target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source OUTPUT_VARIABLE path)
    cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    cmake_path(GET path PARENT_PATH directory)
    string(REPLACE "/" "-" group ${directory})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    set_property(GLOBAL APPEND PROPERTY FAULTLINE_UNITY_FILES
                 ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_${group}_cxx.cxx)
  endforeach()
  # GCC treats an included source as a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

# Precompiles the standard headers for `provider`. The other targets reuse them, so they need the same -O level.
function(faultline_share_precompiled_headers provider)
  if(CMAKE_DISABLE_PRECOMPILE_HEADERS)
    return()
  endif()
  target_precompile_headers(${provider} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/standard_headers.hpp)
  foreach(target IN LISTS ARGN)
    target_precompile_headers(${target} REUSE_FROM ${provider})
  endforeach()
endfunction()
