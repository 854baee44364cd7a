# The units name the programs by their full paths, and the prefix is known only when installing.
configure_file(install.cmake.in install.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/install.cmake COMPONENT systemd)
