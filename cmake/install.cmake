# Two components: `runtime` is the command with its manual and examples, and `dev` is what a program that uses
# the library builds against.
include(CMakePackageConfigHelpers)
set(shared ${CMAKE_INSTALL_DATADIR}/faultline)
set(shells tools/cli/shells)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME runtime)
install(TARGETS faultline EXPORT faultline-targets)
# Laid out as in the source, so that the manual's links and commands hold.
install(FILES README.md CHANGELOG.md DESTINATION ${shared})
install(DIRECTORY docs examples scenarios DESTINATION ${shared} PATTERN build EXCLUDE)
install(PROGRAMS tools/sweep.sbatch DESTINATION ${shared}/tools)
install(FILES cmake/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR})
foreach(name libcereal-dev libcli11-dev libeigen3-dev nlohmann-json3-dev)
  install(FILES /usr/share/doc/${name}/copyright RENAME copyright.${name} DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
endforeach()
install(FILES ${shells}/faultline.bash RENAME faultline DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${shells}/faultline.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES ${shells}/_faultline DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)

set(schema ${PROJECT_BINARY_DIR}/faultline.schema.json)
install(CODE "file(REMOVE \"${schema}\") # which an install with sudo leaves to root
              execute_process(COMMAND \"$<TARGET_FILE:faultline>\" schema OUTPUT_FILE \"${schema}\"
                              COMMAND_ERROR_IS_FATAL ANY)")
install(FILES ${schema} DESTINATION ${shared})

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME dev)
set(headers ${CMAKE_INSTALL_INCLUDEDIR}/faultline)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/faultline)
get_property(layers GLOBAL PROPERTY FAULTLINE_LAYERS)
install(TARGETS ${layers} EXPORT faultline-targets ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/faultline
        INCLUDES DESTINATION ${headers})
install(DIRECTORY sim models analysis DESTINATION ${headers} FILES_MATCHING PATTERN *.hpp)
install(FILES tools/program/program.hpp DESTINATION ${headers}/tools/program)
install(EXPORT faultline-targets NAMESPACE faultline:: DESTINATION ${package})
write_basic_package_version_file(faultline-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/faultline-config.cmake cmake/simgrid.cmake cmake/toolchain.cmake
              ${PROJECT_BINARY_DIR}/faultline-config-version.cmake DESTINATION ${package})
