# Gives the staged tree Debian's habits: compressed man pages, and zsh's folder for packages.
set(share "${CPACK_TEMPORARY_DIRECTORY}/usr/share")
file(GLOB pages "${share}/man/man*/*")
if(NOT pages)
  message(FATAL_ERROR "The package needs its man pages: install scdoc and configure again")
endif()
execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
