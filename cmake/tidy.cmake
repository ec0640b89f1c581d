# Checks that run Clang's front end. The target tidy runs clang-tidy on every unity group, and tidy-models-flink and the
# like on one. Each target standalone_* compiles one source of the product outside its unity group.
add_custom_target(tidy)

# Clang would otherwise take the system's standard library, which may be older than the compiler's.
set(clang_flags ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
list(FILTER clang_flags INCLUDE REGEX "/c\\+\\+")
list(TRANSFORM clang_flags PREPEND -stdlib++-isystem)
list(APPEND clang_flags -std=c++${CMAKE_CXX_STANDARD} -O0 -w)

set(standard_headers ${PROJECT_SOURCE_DIR}/cmake/standard_headers.hpp)
set(clang_pch ${PROJECT_BINARY_DIR}/standard_headers.pch)
add_custom_target(clang-pch COMMAND clang++-22 ${clang_flags} -fpch-instantiate-templates ${standard_headers} -o ${clang_pch}
                  VERBATIM)
list(APPEND clang_flags -include-pch ${clang_pch})

get_property(layers GLOBAL PROPERTY FAULTLINE_LAYERS)
foreach(layer IN LISTS layers)
  get_target_property(sources ${layer} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER standalone_${source} target)
    add_custom_target(${target}
                      COMMAND clang++-22 ${clang_flags} -fsyntax-only ${source}
                              "$<LIST:TRANSFORM,$<FILTER:$<TARGET_PROPERTY:${layer},INCLUDE_DIRECTORIES>,INCLUDE,.>,PREPEND,-I>"
                              "$<LIST:TRANSFORM,$<FILTER:$<TARGET_PROPERTY:${layer},COMPILE_DEFINITIONS>,INCLUDE,.>,PREPEND,-D>"
                      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMENT "Checking ${source}" COMMAND_EXPAND_LISTS VERBATIM)
    add_dependencies(${target} clang-pch)
  endforeach()
endforeach()

list(TRANSFORM clang_flags PREPEND --extra-arg= OUTPUT_VARIABLE tidy_arguments)

# Tests use fixed seeds, constants at namespace scope and a shell on purpose.
set(test_checks --checks=-bugprone-random-generator-seed,-bugprone-throwing-static-initialization,-bugprone-command-processor)

get_property(unity_files GLOBAL PROPERTY FAULTLINE_UNITY_FILES)
list(REMOVE_DUPLICATES unity_files)
foreach(file IN LISTS unity_files)
  string(REGEX REPLACE ".*/unity_(.*)_cxx\\.cxx" "\\1" group ${file})
  if(NOT TARGET tidy-${group})
    add_custom_target(tidy-${group})
    add_dependencies(tidy-${group} clang-pch)
    add_dependencies(tidy tidy-${group})
  endif()
  set(group_arguments ${tidy_arguments})
  if(group MATCHES "^tests")
    list(APPEND group_arguments ${test_checks})
  endif()
  add_custom_command(TARGET tidy-${group} POST_BUILD
                     COMMAND clang-tidy-22 --quiet --config-file=${PROJECT_SOURCE_DIR}/.clang-tidy
                             ${group_arguments} -p ${PROJECT_BINARY_DIR} ${file}
                     COMMENT "Linting ${group}" VERBATIM)
endforeach()
