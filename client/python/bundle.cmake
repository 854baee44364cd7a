# Run while installing: copies the shared libraries that `binary` needs into `destination`, with
# those that it has `loaded` at run time, but for those that every Linux has. A wheel cannot hold
# links, so each is copied under the name asked for.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${binary} LIBRARIES ${loaded}
  RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\\+\\+|z)\\.so")
file(MAKE_DIRECTORY ${destination})
foreach(library ${libraries} ${loaded})
  cmake_path(GET library FILENAME name)
  file(COPY_FILE ${library} ${destination}/${name})
endforeach()
