# What a wheel holds beside the modules. The programs go to pip's bin as they are, with no Python
# in front of them, and each binary comes with the shared libraries that glibc does not provide.

# Installs the targets into `folder`, and their libraries into `libraries`, which is at `relative`
# from there once pip has unpacked the wheel.
function(wheel_add folder libraries relative)
  install(TARGETS ${ARGN} DESTINATION ${folder} COMPONENT wheel)
  set_target_properties(${ARGN} PROPERTIES INSTALL_RPATH $ORIGIN/${relative})
  get_property(loaded GLOBAL PROPERTY AXFOLD_LOADED_FILES)
  list(JOIN loaded " " loaded)
  foreach(target ${ARGN})
    # Unlike a RUNPATH, an RPATH also serves the libraries' own dependencies.
    target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
    install(CODE "
      set(binary \"$<TARGET_FILE:${target}>\")
      set(loaded ${loaded})
      set(destination \"${libraries}\")
      include(\"${CMAKE_CURRENT_SOURCE_DIR}/bundle.cmake\")" COMPONENT wheel)
  endforeach()
endfunction()

wheel_add(axfold ${SKBUILD_PLATLIB_DIR}/axfold/libraries libraries axfold_python)
# The way from bin to site-packages depends on the Python that installs, so these have their own.
wheel_add(${SKBUILD_SCRIPTS_DIR} ${SKBUILD_DATA_DIR}/lib/axfold ../lib/axfold axfold axfoldd)
