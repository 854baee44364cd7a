// A saved state, as it is and with its size and checksum mended. One that is accepted must hold all
// the words that it promises, and must come back the same through the writer, or migrate.
#include "client/lib/state/checksum.h"
#include "client/lib/state/state_file.h"
#include "client/lib/state/version_1.h"
#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SIZE_OFFSET = 2 * WORD_BYTES,
    MAX_WORDS = 1 << 18, // a few runs of zeros can promise terabytes
    PIECE_WORDS = 1001,
};

// It only carries messages, so its socket is one that does not exist.
static axf_client *client_get(void)
{
    static axf_client *client;
    if (!client) {
        char path[4096];
        snprintf(path, sizeof path, "%.4000s.sock", fuzz_file("absent", "", 0));
        axf_connect_options options = {.size = sizeof options, .socket = path};
        FUZZ_REQUIRE(axf_connect(&client, &options) != AXF_OK && client);
    }
    return client;
}

// Zeroed first, since it skips what it can.
static unsigned char *words_read(struct state_reader *reader, int64_t count)
{
    unsigned char *words = calloc((size_t)count + 1, WORD_BYTES);
    FUZZ_REQUIRE(words);
    for (int64_t done = 0; done < count; done += PIECE_WORDS) {
        int64_t piece = count - done < PIECE_WORDS ? count - done : PIECE_WORDS;
        if (!state_reader_skip_zeros(reader, piece))
            state_reader_take(words + done * WORD_BYTES, reader, piece);
    }
    return words;
}

// Into every field that the state can fill.
static void migration_run(struct state_reader reader)
{
    static const uint8_t sizes[] = {1, 2, 3, 4, 6, 8, 16, 36};
    uint8_t fields[OP_END] = {0};
    int64_t words = 0;
    for (enum op tag = 0; tag < OP_END; tag++) {
        for (size_t i = 0; i < sizeof sizes && !fields[tag]; i++) {
            uint8_t tried[OP_END] = {0};
            tried[tag] = sizes[i];
            fields[tag] = version_1_fills(&reader.header.spec, tried) ? sizes[i] : 0;
        }
        words += fields[tag];
    }
    words *= state_header_outputs(&reader.header);
    unsigned char *migrated = malloc((size_t)words * WORD_BYTES + 1);
    FUZZ_REQUIRE(migrated);
    version_1_take(migrated, &reader, words, fields);
    free(migrated);
}

static void round_trip_check(axf_client *client, const uint8_t *data, size_t size)
{
    struct state_reader reader, again;
    FUZZ_REQUIRE(state_reader_open(&reader, client, data, size));
    int64_t count = 0;
    for (int part = 0; part < STATE_PARTS; part++)
        count += reader.header.part_words[part] * state_header_outputs(&reader.header);
    if (count > MAX_WORDS)
        return;
    if (reader.version == 1) {
        if (reader.header.part_words[0] == version_1_words(&reader.header.spec))
            migration_run(reader);
        return;
    }
    unsigned char *words = words_read(&reader, count);

    struct state_writer writer;
    struct error error = {0};
    FUZZ_REQUIRE(state_writer_begin(&writer, &reader.header, &error) &&
                 state_writer_add(&writer, words, (size_t)count, &error));
    state_writer_end(&writer);
    FUZZ_REQUIRE(state_reader_open(&again, client, writer.bytes, writer.size));
    FUZZ_REQUIRE(again.header.row_count == reader.header.row_count);
    unsigned char *copy = words_read(&again, count);
    FUZZ_REQUIRE(memcmp(words, copy, (size_t)count * WORD_BYTES) == 0);
    free(copy);
    free(writer.bytes);
    free(words);
}

static void state_exercise(const uint8_t *data, size_t size)
{
    axf_client *client = client_get();
    axf_state_info *info;
    axf_status status = axf_state_info_get(&info, client, data, size);
    if (status != AXF_OK) {
        FUZZ_REQUIRE(!info && status != AXF_ERROR_INTERNAL);
        FUZZ_REQUIRE(strstr(axf_message(client), "saved state"));
        return;
    }
    FUZZ_REQUIRE(axf_dtype_size(info->dtype) && info->rank >= 0 && info->rank <= AXF_MAX_RANK);
    FUZZ_REQUIRE(info->row_count >= 0 && info->op_count > 0);
    for (size_t i = 0; i < info->op_count; i++)
        FUZZ_REQUIRE(axf_op_name(info->ops[i]));
    axf_state_info_release(info);
    round_trip_check(client, data, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    state_exercise(data, size);
    uint64_t whole = size / WORD_BYTES * WORD_BYTES;
    if (whole < SIZE_OFFSET + 2 * WORD_BYTES)
        return 0;
    uint8_t *mended = malloc(whole);
    FUZZ_REQUIRE(mended);
    memcpy(mended, data, whole);
    memcpy(mended + SIZE_OFFSET, &whole, WORD_BYTES);
    uint64_t checksum = checksum_of(mended, whole - WORD_BYTES);
    memcpy(mended + whole - WORD_BYTES, &checksum, WORD_BYTES);
    state_exercise(mended, whole);
    free(mended);
    return 0;
}
