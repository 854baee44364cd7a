# Files, numbers and text, for all that stands on libaxfold.
file(GLOB sources CONFIGURE_DEPENDS *.c *.cc)
add_library(axfold_common STATIC ${sources})
target_link_libraries(axfold_common PUBLIC axfold_client_static axfold_types m)
target_compile_features(axfold_common PRIVATE cxx_std_17)
# Loading all of libstdc++ for one function would slow the start of every command.
target_compile_options(axfold_common PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions>)
target_link_libraries(axfold_common PUBLIC -l:libstdc++.a)
