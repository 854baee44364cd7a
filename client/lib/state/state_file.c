#include "client/lib/state/state_file.h"

#include "client/lib/state/checksum.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const unsigned char magic[WORD_BYTES] = {0x89, 'A', 'X', 'F', 'O', 'L', 'D', '\n'};

// The shape follows, then the operations, any sequel, the fields, the runs and the checksum.
struct preamble {
    unsigned char magic[WORD_BYTES];
    uint64_t version;
    uint64_t size;
    int64_t dtype;
    int64_t rank;
    uint64_t axes;
    uint64_t flags;
    double ddof;
    int64_t bin_count;
    double range_low;
    double range_high;
    double atol;
    double rtol;
    int64_t row_count;
    int64_t op_count;
    int64_t part_words[AXFOLD__STATE_PART__STATE_PART_TOP];
};

// A state has one if it has groups or top-k, and a flag then says so.
#define HAS_SEQUEL (UINT64_C(1) << 32)
struct sequel {
    int64_t group_count;
    int64_t top_words;
};

static_assert(sizeof(struct preamble) == (size_t)18 * WORD_BYTES, "the format has no padding");

struct saved_op {
    int64_t op;
    double parameter;
};

// A word that counts them comes first.
struct saved_field {
    uint32_t tag;
    uint32_t words;
};

// Its literal words follow it.
struct run {
    uint32_t zeros;
    uint32_t literals;
};

int64_t state_header_outputs(const struct state_header *header)
{
    const struct spec *spec = &header->spec;
    int64_t outputs = spec->group_count ? spec->group_count : 1;
    for (int axis = 0; axis < spec->input.rank; axis++)
        if (!(spec->axes >> axis & 1) &&
            __builtin_mul_overflow(outputs, axis == 0 ? header->row_count : spec->input.shape[axis],
                                   &outputs))
            outputs = INT64_MAX; // which no bytes can hold
    return outputs;
}

// Leaves room for the checksum too.
static bool writer_reserve(struct state_writer *writer, size_t size, struct error *error)
{
    size_t needed = writer->size + size + WORD_BYTES;
    if (needed <= writer->capacity)
        return true;
    size_t capacity = needed > 2 * writer->capacity ? needed : 2 * writer->capacity;
    unsigned char *bytes = realloc(writer->bytes, capacity);
    if (!bytes)
        return error_set(error, STATUS_NO_MEMORY, "out of memory");
    writer->bytes = bytes;
    writer->capacity = capacity;
    return true;
}

static bool writer_put(struct state_writer *writer, const void *bytes, size_t size,
                       struct error *error)
{
    if (!writer_reserve(writer, size, error))
        return false;
    memcpy(writer->bytes + writer->size, bytes, size);
    writer->size += size;
    return true;
}

bool state_writer_begin(struct state_writer *writer, const struct state_header *header,
                        struct error *error)
{
    const struct spec *spec = &header->spec;
    const struct sequel sequel = {spec->group_count,
                                  header->part_words[AXFOLD__STATE_PART__STATE_PART_TOP]};
    const size_t sequel_size = sequel.group_count || sequel.top_words ? sizeof sequel : 0;
    struct preamble preamble = {.version = STATE_VERSION,
                                .dtype = spec->input.dtype,
                                .rank = spec->input.rank,
                                .axes = spec->axes,
                                .flags = spec->flags | (sequel_size ? HAS_SEQUEL : 0),
                                .ddof = spec->ddof,
                                .bin_count = spec->bin_count,
                                .range_low = spec->range_low,
                                .range_high = spec->range_high,
                                .atol = spec->atol,
                                .rtol = spec->rtol,
                                .row_count = header->row_count,
                                .op_count = (int64_t)spec->op_count};
    memcpy(preamble.magic, magic, sizeof magic);
    memcpy(preamble.part_words, header->part_words, sizeof preamble.part_words);
    *writer = (struct state_writer){0};
    bool written =
        writer_put(writer, &preamble, sizeof preamble, error) &&
        writer_put(writer, spec->input.shape, (size_t)spec->input.rank * WORD_BYTES, error);
    for (size_t i = 0; written && i < spec->op_count; i++) {
        struct saved_op op = {spec->ops[i], spec->parameters[i]};
        written = writer_put(writer, &op, sizeof op, error);
    }
    struct saved_field fields[OP_END];
    uint64_t count = 0;
    for (uint32_t tag = 0; tag < OP_END; tag++)
        if (header->field_words[tag] > 0)
            fields[count++] = (struct saved_field){tag, header->field_words[tag]};
    written = written && writer_put(writer, &sequel, sequel_size, error) &&
              writer_put(writer, &count, sizeof count, error) &&
              writer_put(writer, fields, count * sizeof *fields, error);
    return written;
}

static uint64_t word_at(const unsigned char *words, size_t index)
{
    uint64_t word;
    memcpy(&word, words + index * WORD_BYTES, sizeof word);
    return word;
}

bool state_writer_add(struct state_writer *writer, const unsigned char *words, size_t count,
                      struct error *error)
{
    for (size_t start = 0, end; start < count; start = end) {
        size_t first = start;
        while (first < count && word_at(words, first) == 0)
            first++;
        // A lone zero takes no more room than a new run would.
        end = first;
        while (end < count && (word_at(words, end) || (end + 1 < count && word_at(words, end + 1))))
            end++;
        struct run run = {(uint32_t)(first - start), (uint32_t)(end - first)};
        if (!writer_put(writer, &run, sizeof run, error) ||
            !writer_put(writer, words + first * WORD_BYTES, (end - first) * WORD_BYTES, error))
            return false;
    }
    return true;
}

void state_writer_end(struct state_writer *writer)
{
    uint64_t size = writer->size + WORD_BYTES;
    memcpy(writer->bytes + offsetof(struct preamble, size), &size, sizeof size);
    uint64_t checksum = checksum_of(writer->bytes, writer->size);
    memcpy(writer->bytes + writer->size, &checksum, sizeof checksum);
    writer->size = size;
}

static bool damage_report(struct error *error, const char *damage)
{
    return error_set(error, STATUS_INVALID, "the saved state is damaged: %s", damage);
}

// The magic, the version, the size and the checksum.
static bool frame_check(struct preamble *preamble, const unsigned char *bytes, size_t size,
                        struct error *error)
{
    if (!bytes || size == 0)
        return error_set(error, STATUS_INVALID, "this is not a saved state: it is empty");
    if (memcmp(bytes, magic, size < sizeof magic ? size : sizeof magic) != 0)
        return error_set(error, STATUS_INVALID,
                         "this is not a saved state: it does not begin as one does");
    *preamble = (struct preamble){0};
    memcpy(preamble, bytes, size < sizeof *preamble ? size : sizeof *preamble);
    if (preamble->version > STATE_VERSION)
        return error_set(error, STATUS_UNSUPPORTED,
                         "the saved state has version %" PRIu64
                         ", and axfold %s reads up to version %d; use a newer one",
                         preamble->version, axf_version(), STATE_VERSION);
    if (size < sizeof *preamble + WORD_BYTES)
        return error_set(error, STATUS_INVALID,
                         "the saved state is truncated: its %zu bytes end within the header", size);
    if (size < preamble->size)
        return error_set(error, STATUS_INVALID,
                         "the saved state is truncated: it has %zu of %" PRIu64 " bytes", size,
                         preamble->size);
    if (size > preamble->size || size % WORD_BYTES != 0)
        return damage_report(error, "it is longer than it says");
    if (word_at(bytes, size / WORD_BYTES - 1) != checksum_of(bytes, size - WORD_BYTES))
        return damage_report(error, "its checksum does not match");
    return preamble->version > 0 || damage_report(error, "it has version 0");
}

// The spec goes through the checks that a caller's does.
static bool header_spec_read(struct spec *spec, axf_client *client, const struct preamble *preamble,
                             int64_t group_count, const unsigned char *bytes)
{
    int rank = (int)preamble->rank;
    int64_t shape[AXF_MAX_RANK];
    memcpy(shape, bytes, (size_t)rank * WORD_BYTES);
    bytes += (size_t)rank * WORD_BYTES;

    axf_op ops[SPEC_MAX_OPS];
    double parameters[SPEC_MAX_OPS];
    for (int64_t i = 0; i < preamble->op_count; i++) {
        struct saved_op op;
        memcpy(&op, bytes + (size_t)i * sizeof op, sizeof op);
        if (!op_is_valid(op.op))
            return error_set(&client->error, STATUS_UNSUPPORTED, "operation %" PRId64 " is unknown",
                             op.op);
        ops[i] = (axf_op)op.op;
        parameters[i] = op.parameter;
    }
    if (!dtype_is_valid(preamble->dtype))
        return error_set(&client->error, STATUS_UNSUPPORTED, "dtype %" PRId64 " is unknown",
                         preamble->dtype);

    int axes[AXF_MAX_RANK];
    axf_reduce_options options = {.axes = axes,
                                  .flags = preamble->flags,
                                  .ddof = preamble->ddof,
                                  .parameters = parameters,
                                  .bin_count = preamble->bin_count,
                                  .range_low = preamble->range_low,
                                  .range_high = preamble->range_high,
                                  .atol = preamble->atol,
                                  .rtol = preamble->rtol,
                                  .group_count = group_count};
    if (preamble->version == 1) // it never rounded a histogram's edges
        options.flags |= AXF_REDUCE_F64_EDGES;
    for (int axis = 0; axis < rank; axis++)
        if (preamble->axes >> axis & 1)
            axes[options.axis_count++] = axis;
    axf_view whole;
    return view_init_whole(&whole, (axf_dtype)preamble->dtype, rank, shape, &client->error) &&
           spec_import(spec, &whole, ops, (size_t)preamble->op_count, &options, &client->error);
}

// They are in the order of their tags, and make up the accumulators' words.
static bool fields_read(struct state_reader *reader, const unsigned char *end)
{
    const size_t left = (size_t)(end - reader->next) / WORD_BYTES;
    const uint64_t count = left > 0 ? word_at(reader->next, 0) : 0;
    if (count >= left)
        return false;
    int64_t words = 0;
    struct saved_field field = {0};
    for (uint64_t i = 0; i < count; i++) {
        const uint32_t earlier = field.tag;
        memcpy(&field, reader->next + (1 + i) * WORD_BYTES, sizeof field);
        if (field.tag <= earlier || field.tag >= OP_END || field.words > UINT8_MAX)
            return false;
        words += reader->header.field_words[field.tag] = (uint8_t)field.words;
    }
    reader->next += (1 + count) * WORD_BYTES;
    return words == reader->header.part_words[AXFOLD__STATE_PART__STATE_PART_ACCUMULATORS];
}

static bool rows_are_sound(const struct state_header *header)
{
    const struct view *whole = &header->spec.input;
    if (whole->rank == 0)
        return header->row_count == 0;
    bool reduced = header->spec.axes & 1;
    return reduced == (whole->shape[0] == AXF_UNKNOWN_EXTENT) && header->row_count >= 0 &&
           header->row_count <= spec_most_rows(&header->spec);
}

static bool runs_are_sound(const struct state_header *header, const unsigned char *next,
                           const unsigned char *end)
{
    int64_t left = 0;
    for (int part = 0; part < STATE_PARTS; part++) {
        int64_t words;
        if (header->part_words[part] < 0 ||
            __builtin_mul_overflow(header->part_words[part], state_header_outputs(header),
                                   &words) ||
            __builtin_add_overflow(left, words, &left))
            return false;
    }
    while (next < end && left > 0) {
        struct run run;
        memcpy(&run, next, sizeof run);
        next += sizeof run;
        if (run.literals > (size_t)(end - next) / WORD_BYTES)
            return false;
        next += (size_t)run.literals * WORD_BYTES;
        left -= (int64_t)run.zeros + run.literals;
    }
    return next == end && left == 0;
}

bool state_reader_open(struct state_reader *reader, axf_client *client, const void *data,
                       size_t size)
{
    struct error *error = &client->error;
    const unsigned char *bytes = data;
    struct preamble preamble;
    if (!frame_check(&preamble, bytes, size, error))
        return false;
    if (preamble.rank < 0 || preamble.rank > AXF_MAX_RANK || preamble.axes >> preamble.rank != 0)
        return damage_report(error, "its rank or its axes are impossible");
    if (preamble.op_count < 1 || preamble.op_count > SPEC_MAX_OPS)
        return damage_report(error, "its number of operations is impossible");
    size_t header_size = sizeof preamble + (size_t)preamble.rank * WORD_BYTES +
                         (size_t)preamble.op_count * sizeof(struct saved_op);
    struct sequel sequel = {0};
    const size_t sequel_size = preamble.flags & HAS_SEQUEL ? sizeof sequel : 0;
    preamble.flags &= ~HAS_SEQUEL;
    header_size += sequel_size;
    if (header_size > size - WORD_BYTES)
        return damage_report(error, "it is shorter than its header");

    *reader = (struct state_reader){.header.row_count = preamble.row_count,
                                    .version = preamble.version,
                                    .next = bytes + header_size};
    struct state_header *header = &reader->header;
    memcpy(&sequel, reader->next - sequel_size, sequel_size);
    memcpy(header->part_words, preamble.part_words, sizeof preamble.part_words);
    header->part_words[AXFOLD__STATE_PART__STATE_PART_TOP] = sequel.top_words;
    if (!header_spec_read(&header->spec, client, &preamble, sequel.group_count,
                          bytes + sizeof preamble)) {
        error_prefix(error, error->status == STATUS_UNSUPPORTED
                                ? "the saved state needs a newer axfold"
                                : "the saved state is damaged");
        return false;
    }
    if (reader->version > 1 && !fields_read(reader, bytes + size - WORD_BYTES))
        return damage_report(error, "its fields are impossible");
    if (!rows_are_sound(header))
        return damage_report(error, "its rows do not fit its shape");
    return runs_are_sound(header, reader->next, bytes + size - WORD_BYTES) ||
           damage_report(error, "it does not hold the words that its header promises");
}

// There must be words left.
static void run_begin(struct state_reader *reader)
{
    while (reader->zeros == 0 && reader->literals == 0) {
        struct run run;
        memcpy(&run, reader->next, sizeof run);
        reader->next += sizeof run;
        reader->zeros = run.zeros;
        reader->literals = run.literals;
    }
}

bool state_reader_skip_zeros(struct state_reader *reader, int64_t count)
{
    run_begin(reader);
    if (reader->zeros < count)
        return false;
    reader->zeros -= count;
    return true;
}

void state_reader_take(unsigned char *words, struct state_reader *reader, int64_t count)
{
    while (count > 0) {
        run_begin(reader);
        int64_t *left = reader->zeros > 0 ? &reader->zeros : &reader->literals;
        int64_t taken = *left < count ? *left : count;
        size_t size = (size_t)taken * WORD_BYTES;
        if (reader->zeros > 0) {
            memset(words, 0, size);
        } else {
            memcpy(words, reader->next, size);
            reader->next += size;
        }
        words += size;
        *left -= taken;
        count -= taken;
    }
}
