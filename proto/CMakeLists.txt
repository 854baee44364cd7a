# The lists and views that every part shares, free of sockets and protobuf.
add_library(axfold_types STATIC dtype.c op.c)
