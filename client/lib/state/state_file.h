// The bytes of a saved state, which docs/states.md lays out. Every version stays readable for ever.
#pragma once

#include "client/lib/result.h"

enum {
    WORD_BYTES = 8
};

struct state_header {
    struct spec spec; // the first extent is unknown if axis 0 is reduced
    int64_t row_count;
    int64_t part_words[STATE_PARTS]; // for each output
    uint8_t field_words[OP_END];     // of the accumulators' part, by tag; none in version 1
};

// How many outputs' words are saved: where axis 0 is kept, only those of the rows so far.
int64_t state_header_outputs(const struct state_header *header);

struct state_writer {
    unsigned char *bytes; // from malloc, and the caller's to free, also after a failure
    size_t size;
    size_t capacity;
};

bool state_writer_begin(struct state_writer *writer, const struct state_header *header,
                        struct error *error);
// The parts' words in turn, fewer than 2^32 at a time and in any alignment.
bool state_writer_add(struct state_writer *writer, const unsigned char *words, size_t count,
                      struct error *error);
void state_writer_end(struct state_writer *writer);

// It points into the bytes.
struct state_reader {
    struct state_header header;
    uint64_t version;
    const unsigned char *next;
    int64_t zeros; // that are left of the present run, and then
    int64_t literals;
};

// Checks all the bytes, so that nothing can go wrong later. A failure is left in the client's
// error.
bool state_reader_open(struct state_reader *reader, axf_client *client, const void *data,
                       size_t size);
// Passes over the next words, if it is plain that all are 0.
bool state_reader_skip_zeros(struct state_reader *reader, int64_t count);
// No more than the header promises.
void state_reader_take(unsigned char *words, struct state_reader *reader, int64_t count);
