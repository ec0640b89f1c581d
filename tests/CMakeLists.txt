find_package(doctest REQUIRED)

# Tests take longer to compile than to run.
add_compile_options(-O0)
# Clang objects to <ciso646> and __COUNTER__ in doctest.
add_compile_options("$<$<CXX_COMPILER_ID:Clang>:-Wno-cpp;-Wno-c2y-extensions>")
set(skipped_status 77)

add_library(test_main STATIC support/main.cpp support/shared_file.cpp)
target_include_directories(test_main PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS
                           FAULTLINE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" SKIPPED_STATUS=${skipped_status}
                           FAULTLINE_BINARY="$<TARGET_FILE:faultline>")
target_link_libraries(test_main PUBLIC doctest::doctest)
faultline_share_precompiled_headers(test_main)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
list(FILTER support EXCLUDE REGEX "/(main|shared_file)\\.cpp$")
add_library(test_simulation STATIC ${support})
target_link_libraries(test_simulation PUBLIC test_main faultline_analysis)

# One executable per folder, and one CTest test per file, so that files run in parallel.
function(faultline_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "^chaos/(harness|command)/")
  if(NOT sources)
    return()
  endif()
  add_executable(${folder}_tests ${sources})
  faultline_set_unity_groups(${folder}_tests)
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${folder}_tests REUSE_FROM test_main)
  endif()
  target_link_libraries(${folder}_tests PRIVATE ${ARGN})
  list(FILTER sources INCLUDE REGEX "_test\\.cpp$")
  foreach(source IN LISTS sources)
    string(REGEX REPLACE "_test\\.cpp$" "" name ${source})
    add_test(NAME ${name} COMMAND ${folder}_tests --source-file=*tests/${source})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE ${skipped_status} TIMEOUT ${test_seconds})
  endforeach()
endfunction()

faultline_tests(scenario test_main faultline_parser Boost::iostreams)
faultline_tests(world test_simulation PkgConfig::SimGrid)
faultline_tests(models test_simulation)
faultline_tests(analysis test_simulation nlohmann_json::nlohmann_json)
faultline_tests(tools test_simulation faultline_tools nlohmann_json::nlohmann_json)
if(TARGET tools_tests)
  add_dependencies(tools_tests faultline)
endif()

# Every build compiles and lints the fuzz targets. Linking them takes Clang's libFuzzer.
option(FAULTLINE_FUZZ "Build the fuzzer that tools/fuzz runs" OFF)
set(fuzz_sources fuzz/targets.cpp fuzz/libfuzzer.cpp)
if(FAULTLINE_FUZZ)
  add_executable(fuzzer ${fuzz_sources})
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  foreach(layer core scenario parser analysis import session)
    target_compile_options(faultline_${layer} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
else()
  add_library(fuzzer STATIC ${fuzz_sources})
endif()
target_link_libraries(fuzzer PRIVATE faultline_tools)

add_test(NAME layers COMMAND ${PROJECT_SOURCE_DIR}/tools/check-layers ${PROJECT_SOURCE_DIR})

add_test(NAME validation
         COMMAND sh -c "test -d \"$1\" || exit ${skipped_status}; exec \"$0\" \"$@\""
                 ${PROJECT_SOURCE_DIR}/tools/validate ${PROJECT_SOURCE_DIR}/../shared/data/measured
                 --faultline $<TARGET_FILE:faultline>)
set_tests_properties(validation PROPERTIES SKIP_RETURN_CODE ${skipped_status} TIMEOUT ${test_seconds})

set(lab ${PROJECT_SOURCE_DIR}/tools/validation/lab)
add_test(NAME lab/records COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/lab/records_test.py $<TARGET_FILE:faultline>)
add_test(NAME lab/recorded_runs COMMAND ${lab} compare --faultline $<TARGET_FILE:faultline>)
set_tests_properties(lab/records lab/recorded_runs PROPERTIES TIMEOUT ${test_seconds})
function(faultline_external_runs_test engine)
  add_test(NAME lab/external_${engine}
           COMMAND sh -c "test -d \"$2\" || exit ${skipped_status}; exec \"$0\" \"$@\"" ${lab} compare-external
                   ${PROJECT_SOURCE_DIR}/../shared/data/measured ${engine} --faultline $<TARGET_FILE:faultline> ${ARGN})
  set_tests_properties(lab/external_${engine} PROPERTIES SKIP_RETURN_CODE ${skipped_status} TIMEOUT ${test_seconds})
endfunction()
faultline_external_runs_test(spark --runs 20)
faultline_external_runs_test(flink)
# Hadoop misses the target of 8% (docs/validation.md). This bound only detects a further loss of accuracy.
faultline_external_runs_test(hadoop --runs 20 --tolerance 0.14)

# A scenario is a test through its "expect".
file(GLOB scenarios CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/scenarios/*.json acceptance/*.json)
foreach(file IN LISTS scenarios)
  string(REGEX REPLACE ".*/([^/]*/[^/]*)\\.json$" "\\1" name ${file})
  add_test(NAME ${name} COMMAND faultline run ${file})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${test_seconds})
endforeach()

file(GLOB golden_scenarios CONFIGURE_DEPENDS golden/scenarios/*.json)
foreach(file IN LISTS golden_scenarios)
  cmake_path(GET file STEM name)
  add_test(NAME golden/${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/golden/compare $<TARGET_FILE:faultline> ${name})
  set_tests_properties(golden/${name} PROPERTIES TIMEOUT ${test_seconds})
endforeach()

# The chaos harness runs far longer than it compiles, so it is optimised.
file(GLOB harness CONFIGURE_DEPENDS chaos/harness/*.cpp)
add_library(chaos_harness STATIC ${harness})
target_compile_options(chaos_harness PRIVATE $<$<NOT:$<CONFIG:Quick>>:-O1>)
target_compile_definitions(chaos_harness PRIVATE FAULTLINE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(chaos_harness PUBLIC faultline_execution)
add_executable(chaos_command chaos/command/main.cpp)
set_target_properties(chaos_command PROPERTIES OUTPUT_NAME chaos RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(chaos_command PRIVATE chaos_harness)
faultline_tests(chaos test_simulation chaos_harness)

foreach(target test_main test_simulation fuzzer chaos_harness chaos_command)
  faultline_set_unity_groups(${target})
endforeach()
