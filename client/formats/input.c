// Opens an input and picks its reader by content, whatever the file is called.
#include "client/formats/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct reader *const readers[] = {&npy_reader};

static char *stem_copy(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    return strndup(name, dot && dot != name ? (size_t)(dot - name) : strlen(name));
}

static bool file_open(struct input *input, const char *path, struct failure *failure)
{
    // Without O_NONBLOCK, opening a FIFO would wait for a writer.
    input->descriptor = strcmp(path, "-") == 0
                            ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                            : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat file;
    if (input->descriptor < 0 || fstat(input->descriptor, &file) < 0)
        return failure_set(failure, "%s", strerror(errno));
    if (S_ISDIR(file.st_mode))
        return failure_set(failure, "it is a directory; name the files in it");
    if (!S_ISREG(file.st_mode))
        return failure_set(failure, "it is not a regular file; save the data to one first");
    if (file.st_size == 0)
        return failure_set(failure, "the file is empty");
    input->size = file.st_size;
    return true;
}

bool input_open(struct input *input, const char *path, struct failure *failure)
{
    *input = (struct input){.descriptor = -1, .stem = stem_copy(path)};
    if (!input->stem)
        return failure_set(failure, "out of memory");
    if (!file_open(input, path, failure))
        return false;

    unsigned char head[INPUT_HEAD_BYTES];
    size_t size = input->size < INPUT_HEAD_BYTES ? (size_t)input->size : sizeof head;
    if (!input_read(head, input, 0, size, failure))
        return false;
    for (size_t i = 0; i < sizeof readers / sizeof readers[0]; i++)
        if (readers[i]->recognise(head, size))
            return readers[i]->read(input, failure);
    return failure_set(failure, "it is not a .npy file: it does not begin with \\x93NUMPY");
}

void input_close(struct input *input)
{
    for (size_t i = 0; i < input->tensor_count; i++)
        free(input->tensors[i].name);
    free(input->tensors);
    free(input->stem);
    if (input->descriptor >= 0)
        close(input->descriptor);
    *input = (struct input){.descriptor = -1};
}

bool input_read(void *bytes, const struct input *input, int64_t offset, size_t size,
                struct failure *failure)
{
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pread(input->descriptor, (char *)bytes + done, size - done, offset + (int64_t)done);
        if (count == 0)
            return failure_set(failure, "the file is truncated: it ends inside its header");
        if (count < 0 && errno != EINTR)
            return failure_set(failure, "cannot read: %s", strerror(errno));
        if (count > 0)
            done += (size_t)count;
    }
    return true;
}

bool input_add(struct input *input, const char *name, const axf_view *view, struct failure *failure)
{
    if (input->tensor_count == input->tensor_capacity) {
        size_t capacity = 2 * input->tensor_capacity + 1;
        struct input_tensor *tensors = reallocarray(input->tensors, capacity, sizeof *tensors);
        if (!tensors)
            return failure_set(failure, "out of memory");
        input->tensors = tensors;
        input->tensor_capacity = capacity;
    }
    char *copy = strdup(name);
    if (!copy)
        return failure_set(failure, "out of memory");
    input->tensors[input->tensor_count++] = (struct input_tensor){copy, input->descriptor, *view};
    return true;
}
