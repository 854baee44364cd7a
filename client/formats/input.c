// Opens an input and picks its reader by content, whatever the file is called.
#include "client/formats/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct reader *const readers[] = {&npy_reader};

enum {
    SPOOL_BLOCK_BYTES = 1 << 16 // what a pipe holds
};

static char *stem_copy(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    return strndup(name, dot && dot != name ? (size_t)(dot - name) : strlen(name));
}

static bool file_open(struct input *input, const char *path, struct failure *failure)
{
    input->descriptor = strcmp(path, "-") == 0
                            ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                            : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat file;
    if (input->descriptor < 0 || fstat(input->descriptor, &file) < 0)
        return failure_set(failure, "%s", strerror(errno));
    if (S_ISDIR(file.st_mode))
        return failure_set(failure, "it is a directory; name the files in it");
    input->piped = !S_ISREG(file.st_mode);
    if (input->piped)
        return !isatty(input->descriptor) ||
               failure_set(failure, "it is a terminal; redirect a file or a pipe to it");
    input->start = lseek(input->descriptor, 0, SEEK_CUR);
    if (input->start < 0)
        return failure_set(failure, "cannot seek: %s", strerror(errno));
    input->size = file.st_size > input->start ? file.st_size - input->start : 0;
    return true;
}

// Reads from `offset` of a file, or the next of a pipe. Returns fewer than `size` only at the end,
// and -1 on failure.
static ssize_t bytes_read(void *bytes, const struct input *input, int64_t offset, size_t size,
                          struct failure *failure)
{
    size_t done = 0;
    while (done < size) {
        char *next = (char *)bytes + done;
        ssize_t count = input->piped ? read(input->descriptor, next, size - done)
                                     : pread(input->descriptor, next, size - done,
                                             input->start + offset + (int64_t)done);
        if (count == 0)
            break;
        if (count > 0) {
            done += (size_t)count;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = input->descriptor, .events = POLLIN}, 1, -1);
        } else if (errno != EINTR) {
            failure_set(failure, "cannot read: %s", strerror(errno));
            return -1;
        }
    }
    return (ssize_t)done;
}

// As bytes_read, but a pipe's header is kept, so that readers may go back in it.
static ssize_t header_read(void *bytes, struct input *input, int64_t offset, size_t size,
                           struct failure *failure)
{
    if (!input->piped)
        return bytes_read(bytes, input, offset, size, failure);
    size_t end = (size_t)offset + size;
    if (end > input->header_size) {
        char *header = realloc(input->header, end);
        if (!header) {
            failure_set(failure, "out of memory");
            return -1;
        }
        input->header = header;
        ssize_t count =
            bytes_read(header + input->header_size, input, 0, end - input->header_size, failure);
        if (count < 0)
            return -1;
        input->header_size += (size_t)count;
    }
    end = end < input->header_size ? end : input->header_size;
    if (end <= (size_t)offset)
        return 0;
    memcpy(bytes, input->header + offset, end - (size_t)offset);
    return (ssize_t)end - offset;
}

static const char *input_kind(const struct input *input)
{
    return input->piped ? "stream" : "file";
}

static bool truncation_refuse(const struct input *input, int64_t needed, int64_t present,
                              struct failure *failure)
{
    return failure_set(failure,
                       "the %s is truncated: its shape needs %" PRId64
                       " bytes of data, and it has %" PRId64,
                       input_kind(input), needed, present);
}

bool input_open(struct input *input, const char *path, struct failure *failure)
{
    *input = (struct input){.descriptor = -1, .stem = stem_copy(path)};
    if (!input->stem)
        return failure_set(failure, "out of memory");
    if (!file_open(input, path, failure))
        return false;

    unsigned char head[INPUT_HEAD_BYTES];
    ssize_t size = header_read(head, input, 0, sizeof head, failure);
    if (size < 0)
        return false;
    if (size == 0)
        return failure_set(failure, "the %s is empty", input_kind(input));
    for (size_t i = 0; i < sizeof readers / sizeof readers[0]; i++)
        if (readers[i]->recognise(head, (size_t)size))
            return readers[i]->read(input, failure);
    return failure_set(failure, "it is not a .npy file: it does not begin with \\x93NUMPY");
}

void input_close(struct input *input)
{
    for (size_t i = 0; i < input->tensor_count; i++)
        free(input->tensors[i].name);
    free(input->tensors);
    free(input->stem);
    free(input->header);
    if (input->descriptor >= 0)
        close(input->descriptor);
    *input = (struct input){.descriptor = -1};
}

static bool spool_fill(int spool, const char *folder, const struct input *input,
                       axf_progress_function *progress, struct failure *failure)
{
    char block[SPOOL_BLOCK_BYTES];
    int64_t total = input->size - (int64_t)input->header_size;
    for (int64_t done = 0; done < total;) {
        size_t size = total - done < SPOOL_BLOCK_BYTES ? (size_t)(total - done) : sizeof block;
        ssize_t count = bytes_read(block, input, 0, size, failure);
        if (count <= 0)
            return count == 0 && truncation_refuse(input, total, done, failure);
        for (ssize_t written = 0, step; written < count; written += step)
            if ((step = write(spool, block + written, (size_t)(count - written))) < 0)
                return failure_set(failure, "cannot spool it in %s: %s; set TMPDIR", folder,
                                   strerror(errno));
        done += count;
        if (progress)
            progress(NULL, &(axf_progress){(uint64_t)done, (uint64_t)total});
    }
    return true;
}

bool input_spool(struct input *input, axf_progress_function *progress, struct failure *failure)
{
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : "/tmp";
    char *path;
    if (asprintf(&path, "%s/axfold-XXXXXX", folder) < 0)
        return failure_set(failure, "out of memory");
    int spool = mkostemp(path, O_CLOEXEC);
    if (spool < 0)
        failure_set(failure, "cannot spool it in %s: %s; set TMPDIR", folder, strerror(errno));
    else
        unlink(path);
    free(path);
    if (spool < 0)
        return false;

    bool done = spool_fill(spool, folder, input, progress, failure);
    close(input->descriptor);
    input->descriptor = spool;
    input->piped = false;
    for (size_t i = 0; i < input->tensor_count; i++) {
        input->tensors[i].descriptor = spool;
        input->tensors[i].piped = false;
    }
    return done;
}

bool input_read(void *bytes, struct input *input, int64_t offset, size_t size,
                struct failure *failure)
{
    ssize_t count = header_read(bytes, input, offset, size, failure);
    return count >= 0 && ((size_t)count == size ||
                          failure_set(failure, "the %s is truncated: it ends inside its header",
                                      input_kind(input)));
}

bool input_add(struct input *input, const char *name, const axf_view *view, int64_t bytes,
               struct failure *failure)
{
    if (input->piped && __builtin_add_overflow(view->offset, bytes, &input->size))
        return failure_set(failure, "its shape is too large");
    if (bytes > input->size - view->offset)
        return truncation_refuse(input, bytes, input->size - view->offset, failure);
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
    struct input_tensor *tensor = &input->tensors[input->tensor_count++];
    *tensor = (struct input_tensor){copy, input->descriptor, input->piped, *view};
    tensor->view.offset += input->start - (int64_t)input->header_size;
    // The next reader of standard input finds what follows the tensor, as it would in a pipe.
    if (!input->piped)
        lseek(input->descriptor, tensor->view.offset + bytes, SEEK_SET);
    return true;
}
