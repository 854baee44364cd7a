// Tells the files that can hang from those that cannot, without asking their file systems.
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

// Whether it lies on this machine's disks or in its memory. In doubt it does not.
bool file_is_local(int descriptor, const struct statx *facts);
