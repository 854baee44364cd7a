#include "tests/bench/soak/soak.h"
#include "tests/support/stalling.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

void mount_open(struct mount *mount, const struct daemon *daemon)
{
    snprintf(mount->file, sizeof mount->file, "%s/values", daemon->folder);
    snprintf(mount->folder, sizeof mount->folder, "%s/mount", daemon->folder);
    snprintf(mount->path, sizeof mount->path, "%s/mount/hung", daemon->folder);
    static float values[MOUNT_BYTES / sizeof(float)];
    sample_fill(values, sizeof values);
    FILE *file = fopen(mount->file, "we");
    if (!file || fwrite(values, sizeof values, 1, file) != 1 || fclose(file) != 0)
        err(2, "%s", mount->file);
    if ((mount->server = stalling_mount(mount->folder, mount->file, 0)) < 0)
        puts("this machine allows no FUSE mount, so no read will hang");
}

void mount_close(struct mount *mount)
{
    mount_hang(mount, false);
    if (mount->server > 0)
        stalling_unmount(mount->folder, mount->server);
    rmdir(mount->folder);
    unlink(mount->file);
}

void mount_hang(const struct mount *mount, bool hangs)
{
    stalling_set(mount->file, hangs);
}

axf_status mount_attach(axf_tensor **tensor, const struct mount *mount, axf_client *client,
                        int64_t bytes)
{
    const int file = open(mount->path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        err(2, "%s", mount->path);
    axf_view view;
    axf_view_init(&view, AXF_F32, 1, &(int64_t){bytes / (int64_t)sizeof(float)});
    const axf_status status = axf_tensor_from_file(tensor, client, file, &view, NULL);
    close(file);
    return status;
}
