// Reads what torch.save and torch.jit.save write: a zip archive with a pickle and a member for each
// storage, or before PyTorch 1.6 five pickles and then the storages. Members' CRCs are not checked,
// since PyTorch can be told to write wrong ones.
#include "client/common/array.h"
#include "client/formats/containers/zip.h"
#include "client/formats/pytorch/pytorch.h"

#include <stdio.h>
#include <string.h>

enum {
    LENGTH_BYTES = 8,          // before each storage of a legacy file
    INFLATED_LIMIT = 256 << 20 // of a pickle that has been compressed
};

// A legacy file's first pickle is of a large number, which begins so; before protocol 2, in digits.
#define LEGACY_MAGIC "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20"
#define LEGACY_DIGITS "L1195470"

static struct storage *storage_append(struct torch_file *torch, const char *name, size_t length,
                                      struct failure *failure)
{
    struct storage *storages = array_reserve(torch->storages, &torch->storage_capacity,
                                             torch->storage_count, sizeof *storages);
    torch->storages = storages ? storages : torch->storages;
    char *copy = storages ? strndup(name, length) : NULL;
    if (!copy) {
        failure_no_memory(failure);
        return NULL;
    }
    storages[torch->storage_count] = (struct storage){.name = copy, .member.file = torch->file};
    return &storages[torch->storage_count++];
}

// ---- Archives

// Everything lies in one folder, of any name.
static bool member_is(const char *name, const char *inside)
{
    const char *slash = strchr(name, '/');
    return slash && strcmp(slash + 1, inside) == 0;
}

static bool pytorch_has_member(const char *name)
{
    return member_is(name, "data.pkl") || member_is(name, ".data/serialization_id");
}

static bool member_note(void *context, struct zip *archive, char *name, struct failure *failure)
{
    struct storage *storage = storage_append(context, name, NAME_LIMIT, failure);
    struct failure fault;
    return storage && (zip_locate(&storage->member, archive, &fault) ||
                       (storage->cause = strdup(fault.text)) || failure_no_memory(failure));
}

// Sets `*inflated`, for the caller to free, if the bytes are not in the file as they are.
static bool member_load(struct cursor *cursor, void **inflated, const struct storage *storage,
                        const char *mapping, struct failure *failure)
{
    const struct member *member = &storage->member;
    if (storage->cause)
        return failure_set(failure, "%.100s: %s", storage->name, storage->cause);
    if (member->deflated && member->size > INFLATED_LIMIT)
        return failure_set(failure, "its compressed pickle is past the limit of %d bytes",
                           INFLATED_LIMIT);
    const void *bytes = mapping + member->offset;
    if (member->deflated) {
        struct decoder *decoder = inflater_create(member, 0);
        bytes = *inflated = decoder ? malloc((size_t)member->size + 1) : NULL;
        bool whole = bytes
                         ? decoder->read(*inflated, decoder, (size_t)member->size + 1, failure) >= 0
                         : failure_no_memory(failure);
        if (decoder)
            decoder->close(decoder);
        if (!whole)
            return false;
    }
    *cursor = (struct cursor){bytes, (const unsigned char *)bytes + member->size};
    return true;
}

static bool byte_order_read(struct torch_file *torch, const char *mapping, struct failure *failure)
{
    const struct storage *member = storage_find(torch, pickled_text("byteorder"));
    struct cursor text = {0};
    void *inflated = NULL;
    bool known = !member || member_load(&text, &inflated, member, mapping, failure);
    torch->big_endian = text.next && cursor_left(&text) == 3 && memcmp(text.next, "big", 3) == 0;
    free(inflated);
    return known;
}

// The storages of FOLDER/STEM.pkl are in FOLDER/STEM/. The file's prefix is the folder.
static bool archived_pickle_add(struct torch_file *torch, const char *stem, const char *name,
                                const char *mapping, struct failure *failure)
{
    char member_name[sizeof "constants.pkl"], *prefix;
    snprintf(member_name, sizeof member_name, "%s.pkl", stem);
    const struct storage *member = storage_find(torch, pickled_text(member_name));
    if (!member)
        return true;
    if (asprintf(&prefix, "%s%s/", torch->prefix, stem) < 0)
        return failure_no_memory(failure);
    struct torch_file inner = *torch;
    inner.prefix = prefix;
    struct cursor cursor;
    struct pickle pickle = {0};
    void *inflated = NULL;
    bool added = member_load(&cursor, &inflated, member, mapping, failure) &&
                 pickle_read(&pickle, &cursor, failure) &&
                 torch_tree_add(&inner, pickle.root, name, failure);
    pickle_free(&pickle);
    free(inflated);
    free(prefix);
    return added;
}

static bool archive_read(struct torch_file *torch, const char *mapping, struct failure *failure)
{
    if (!zip_walk(torch->file, member_note, torch, failure))
        return false;
    storages_sort(torch);
    const char *pickle = NULL;
    size_t pickles = 0;
    for (size_t i = 0; i < torch->storage_count; i++)
        if (member_is(torch->storages[i].name, "data.pkl") && ++pickles == 1)
            pickle = torch->storages[i].name;
    if (pickles != 1)
        return failure_set(failure, "it is a zip archive with %s",
                           pickles
                               ? "more than one data.pkl, so not PyTorch's"
                               : "no data.pkl, as from torch.export or a torch.save that failed");
    char *folder = strndup(pickle, strlen(pickle) - strlen("data.pkl"));
    torch->prefix = folder;
    bool added = folder ? byte_order_read(torch, mapping, failure) &&
                              archived_pickle_add(torch, "data", "", mapping, failure) &&
                              archived_pickle_add(torch, "constants", "constants", mapping, failure)
                        : failure_no_memory(failure);
    free(folder);
    return added;
}

// ---- Legacy files

// Only the pickle's references to a storage say how large its elements are. Until the storages
// have been placed, that stands in their members' sizes.
static bool legacy_storages_list(struct torch_file *torch, const struct pickle *content,
                                 struct pickled keys, struct failure *failure)
{
    if (pickled_count(keys) > TENSOR_LIMIT)
        return tensor_count_refuse(failure);
    for (uint32_t i = 0; i < pickled_count(keys); i++) {
        const struct pickled key = pickled_item(keys, i);
        if (key.kind != PICKLED_TEXT || key.size > UINT8_MAX)
            return failure_set(failure, "its list of storages is damaged");
        if (!storage_append(torch, key.text, key.size, failure))
            return false;
    }
    storages_sort(torch);
    for (const struct pickled_object *object = content->objects; object; object = object->next) {
        struct storage *storage =
            storage_is_meant(object->arguments)
                ? storage_find(torch, pickled_item(object->arguments, STORAGE_KEY))
                : NULL;
        if (storage)
            storage->member.size = storage_element_bytes(object->arguments);
    }
    return true;
}

// After a fault no later storage can be found, so it is the cause of them all.
static bool legacy_storages_place(struct torch_file *torch, struct pickled keys,
                                  struct cursor *rest, struct failure *failure)
{
    const char *fault = NULL;
    for (uint32_t i = 0; i < pickled_count(keys); i++) {
        struct storage *storage = storage_find(torch, pickled_item(keys, i));
        if (!storage || storage->member.offset || storage->cause)
            return failure_set(failure, "its list of storages is damaged");
        struct member *member = &storage->member;
        const unsigned char *length = fault ? NULL : cursor_take(rest, LENGTH_BYTES);
        member->offset = torch->file->size - (int64_t)cursor_left(rest);
        if (!fault && member->size == 0)
            fault = "its storage, or an earlier one, is of an unknown type";
        else if (!fault && (!length ||
                            __builtin_mul_overflow(little_endian_get(length, LENGTH_BYTES),
                                                   member->size, &member->size) ||
                            !cursor_take(rest, (uint64_t)member->size)))
            fault = "the file is truncated: it ends before this tensor's storage does";
        if (fault && !(storage->cause = strdup(fault)))
            return failure_no_memory(failure);
    }
    return true;
}

static bool legacy_read(struct torch_file *torch, const char *mapping, struct failure *failure)
{
    enum {
        MAGIC,
        VERSION,
        SYSTEM,
        CONTENT,
        KEYS,
        PICKLES,
        MAGIC_BYTES = 32
    };
    const int64_t size = torch->file->size;
    const size_t head = (size_t)(size < MAGIC_BYTES ? size : MAGIC_BYTES);
    if (!memmem(mapping, head, LEGACY_MAGIC, strlen(LEGACY_MAGIC)) &&
        !memmem(mapping, head, LEGACY_DIGITS, strlen(LEGACY_DIGITS)))
        return failure_set(failure, "it is not as torch.save writes a file");
    struct cursor cursor = {(const unsigned char *)mapping, (const unsigned char *)mapping + size};
    struct pickle pickles[PICKLES] = {0};
    bool added = true;
    for (int i = 0; added && i < PICKLES; i++) {
        added = pickle_read(&pickles[i], &cursor, failure);
        if (i < CONTENT)
            pickle_free(&pickles[i]);
    }
    torch->prefix = "";
    added = added && legacy_storages_list(torch, &pickles[CONTENT], pickles[KEYS].root, failure) &&
            legacy_storages_place(torch, pickles[KEYS].root, &cursor, failure) &&
            torch_tree_add(torch, pickles[CONTENT].root, "", failure);
    pickle_free(&pickles[CONTENT]);
    pickle_free(&pickles[KEYS]);
    return added;
}

// ---- Either

// From protocol 4 on, only the size of the magic number's frame is in sight.
static bool pytorch_has_magic(const unsigned char *head, size_t size)
{
    return size >= HEAD_BYTES && head[0] == 0x80 &&
           (memcmp(head + 2, LEGACY_MAGIC, HEAD_BYTES - 2) == 0 ||
            memcmp(head + 2, "\x95\x0d\0\0\0\0\0", HEAD_BYTES - 2) == 0);
}

static bool pytorch_read(struct input *input, struct input_file *file, struct failure *failure)
{
    const bool among_files = input->many;
    input->many = true;
    const char *mapping =
        file_make_seekable(file, INT64_MAX, failure) ? file_map(file, failure) : NULL;
    struct torch_file torch = {.input = input, .file = file};
    bool added = mapping && (zip_has_magic((const unsigned char *)mapping, (size_t)file->size)
                                 ? archive_read(&torch, mapping, failure)
                                 : legacy_read(&torch, mapping, failure));
    for (size_t i = 0; i < torch.storage_count; i++) {
        free(torch.storages[i].name);
        free(torch.storages[i].cause);
    }
    free(torch.storages);
    input->many = among_files || !added || input->tensor_count != 1 || input->tensors->cause ||
                  strcmp(input->tensors->name, file->stem) != 0;
    file_unmap(file);
    file->used = file->size;
    file->passed_over = true;
    return added;
}

const struct format pytorch_format = {.name = "a PyTorch file",
                                      .extensions = {".pt", ".pth", ".ckpt"},
                                      .has_magic = pytorch_has_magic,
                                      .has_member = pytorch_has_member,
                                      .checkpoint = true,
                                      .read = pytorch_read};
