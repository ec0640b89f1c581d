# One Debian package for each component of install.cmake. tools/package makes them.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "Faultline maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "simulator of cluster failures and of the ways to recover from them")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_RUNTIME_PACKAGE_NAME faultline)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SECTION science)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "Runs a workload under each engine's way of recovering, with the same faults,
and compares what they cost. The manual and examples are in\n/usr/share/faultline.")

set(CPACK_DEBIAN_DEV_PACKAGE_NAME faultline-dev)
set(CPACK_DEBIAN_DEV_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS "faultline (= ${PROJECT_VERSION}), pkgconf, libboost-iostreams-dev, libcsv-dev, \
libpugixml-dev, libsimgrid-dev, libyaml-cpp-dev")
set(CPACK_DEBIAN_DEV_DESCRIPTION "Headers, static libraries and a CMake package, for a program that runs simulations
or adds its own recovery policy to the faultline command.")

include(CPack)
