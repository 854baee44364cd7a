// Reads NumPy's .npz: a zip archive of .npy files. A stored member is a view into the archive, and
// a deflated one is decoded.
#include "client/formats/containers/zip.h"
#include "client/formats/npy/npy.h"

#include <string.h>

// Other programs' files that are zip archives, by the end of a member's name.
static const char *const foreigners[][2] = {
    {"model.weights.h5", "a Keras model, whose weights are HDF5; convert it to safetensors"},
    {"[Content_Types].xml", "an Office document; export it as CSV"},
    {"META-INF/manifest.xml", "an Office document; export it as CSV"},
};

// Text that people put beside their arrays.
static const char *const documents[] = {".txt", ".md", ".json", ".yaml", ".yml", ".xml", NULL};

struct header_source {
    struct zip *archive;
    const struct member *member;
    struct decoder *decoder; // NULL if the member is stored
};

static bool header_read(void *bytes, void *context, int64_t offset, size_t size,
                        struct failure *failure)
{
    struct header_source *source = context;
    if ((int64_t)size > source->member->size - offset)
        return failure_set(failure, "the member is too short for a .npy header");
    if (!source->decoder)
        return zip_read_at(bytes, source->archive, (uint64_t)(source->member->offset + offset),
                           size) ||
               failure_set(failure, "cannot read its header");
    // An inflater gives all that is asked for within the member's size, or fails.
    return size == 0 || source->decoder->read(bytes, source->decoder, size, failure) > 0;
}

static bool layout_read(struct npy_layout *layout, struct zip *archive, const struct member *member,
                        axf_dtype stated, struct failure *failure)
{
    struct header_source source = {archive, member,
                                   member->deflated ? inflater_create(member, 0) : NULL};
    if (member->deflated && !source.decoder)
        return failure_no_memory(failure);
    bool known = npy_layout_read(layout, header_read, &source, stated, failure);
    if (source.decoder)
        source.decoder->close(source.decoder);
    int64_t room = member->size - layout->view.offset;
    return known &&
           (layout->bytes <= room || truncation_refuse("member", layout->bytes, room, failure));
}

static bool stored_add(struct input *input, const struct member *member, const char *name,
                       struct npy_layout *layout, struct failure *failure)
{
    layout->view.offset += member->offset;
    if (!input_add(input, member->file, name, &layout->view, layout->bytes, failure))
        return false;
    input->tensors[input->tensor_count - 1].checksum =
        (struct checksum){member->offset, member->size, member->crc};
    return true;
}

static bool member_add(void *context, struct zip *archive, char *name, struct failure *failure)
{
    struct input *input = context;
    for (size_t i = 0; i < sizeof foreigners / sizeof foreigners[0]; i++)
        if (text_ends_with(name, foreigners[i][0]))
            return failure_set(failure, "it is %s", foreigners[i][1]);
    if (text_ends_with(name, "/") || strncmp(name, "__MACOSX/", strlen("__MACOSX/")) == 0)
        return true;
    bool document = text_ends_with_any(name, documents);
    if (text_ends_with(name, ".npy"))
        name[strlen(name) - strlen(".npy")] = '\0';
    struct member member = {0};
    struct npy_layout layout = {0};
    if (!zip_locate(&member, archive, failure) ||
        !layout_read(&layout, archive, &member, input->options.dtype, failure))
        return document || layout.numberless
                   ? input_add_numberless(input, member.file, name, failure)
                   : input_add_unreadable(input, member.file, name, failure);
    if (!member.deflated)
        return stored_add(input, &member, name, &layout, failure);
    struct decoder *decoder = inflater_create(&member, layout.view.offset);
    return decoder
               ? input_add_decoded(input, member.file, name, &layout.view, decoder, NULL, failure)
               : failure_no_memory(failure);
}

static bool npz_has_member(const char *name)
{
    return text_ends_with(name, ".npy");
}

static bool npz_read(struct input *input, struct input_file *file, struct failure *failure)
{
    input->many = true;
    return zip_walk(file, member_add, input, failure);
}

const struct format npz_format = {.name = "a .npz file",
                                  .extensions = {".npz"},
                                  .has_magic = zip_has_magic,
                                  .has_member = npz_has_member,
                                  .in_container = true,
                                  .read = npz_read,
                                  .writer = &npz_writer};
