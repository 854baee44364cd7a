# The lists and views that every part shares, free of sockets and protobuf.
add_library(axfold_types STATIC wording.c dtype.c name.c op.c spec.c status.c view.c)

# The wire: messages ("proto/axfold.pb-c.h"), packets and the socket's address.
pkg_check_modules(AXFOLD_PROTOBUF_C REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
set(messages ${CMAKE_CURRENT_BINARY_DIR}/axfold.pb-c)
add_custom_command(
  OUTPUT ${messages}.c ${messages}.h
  COMMAND ${AXFOLD_PROTOC_C} --proto_path=${PROJECT_SOURCE_DIR} --c_out=${PROJECT_BINARY_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/axfold.proto
  DEPENDS axfold.proto
  VERBATIM)
add_library(axfold_proto STATIC address.c arena.c packet.c ${messages}.c ${messages}.h)
target_include_directories(axfold_proto SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
target_link_libraries(axfold_proto PUBLIC axfold_types PkgConfig::AXFOLD_PROTOBUF_C)
