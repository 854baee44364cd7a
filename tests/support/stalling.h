// A FUSE mount whose file can be made to hang: see stalling_fs.c.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Mounts `file` at FOLDER/hung and FOLDER/sound, where only this thread and its later children see
// it. Returns the server's process, or -1 where the machine allows no such mount.
pid_t stalling_mount(const char *folder, const char *file, uid_t owner);
void stalling_unmount(const char *folder, pid_t server);
void stalling_set(const char *file, bool hangs);
