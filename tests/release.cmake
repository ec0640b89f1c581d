# Tests of what is shipped beside the code: the manual, and the install with its CMake package.
add_test(NAME manual COMMAND ${CMAKE_CURRENT_LIST_DIR}/manual_test.py $<TARGET_FILE:faultline>)
add_test(NAME install
         COMMAND ${CMAKE_CURRENT_LIST_DIR}/install_test.sh ${PROJECT_BINARY_DIR} -G ${CMAKE_GENERATOR}
                 -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS} -Wall"
                 "-DCMAKE_EXE_LINKER_FLAGS=${CMAKE_EXE_LINKER_FLAGS}"
                 -DCMAKE_COMPILE_WARNING_AS_ERROR=${CMAKE_COMPILE_WARNING_AS_ERROR})
set_tests_properties(manual install PROPERTIES TIMEOUT ${test_seconds})
