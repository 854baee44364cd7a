# One Debian package of all that is installed. `cpack` in the build folder makes it.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/arrange.cmake)

# dpkg wants a maintainer. Whoever distributes the package sets their own name and address.
set(CPACK_PACKAGE_CONTACT axfold CACHE STRING "The Maintainer field of the Debian package")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
string(CONCAT CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "One daemon owns a machine's GPUs and reduces tensors (sums, means, variances,\n"
  "extremes and more) for every process on it. This package holds the daemon with\n"
  "its systemd units, the axfold command, and the C libraries with their header.")

# CUDA's runtime is linked statically, and the driver is loaded if there is one.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
get_property(loaded GLOBAL PROPERTY AXFOLD_LOADED_PACKAGES)
string(JOIN ", " CPACK_DEBIAN_PACKAGE_DEPENDS ${loaded}
  "init-system-helpers (>= 1.52), procps, systemd | systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libprotobuf-c-dev)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm triggers)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
include(CPack)
