#include "client/formats/codecs/inflater.h"

#include <libdeflate.h>
#include <limits.h>
#include <stdlib.h>
#include <zlib.h>

enum {
    FIRST_BLOCK_BYTES = 1 << 10, // often only a header is wanted
    BLOCK_BYTES = 1 << 16
};

struct inflation {
    z_stream stream;
    unsigned char block[BLOCK_BYTES];
};

struct inflater {
    struct decoder decoder;
    struct member member;
    int64_t skipped;
    int64_t taken; // of the stored bytes
    int64_t made;
    uint32_t crc;
    bool ended;
    struct inflation *inflation;
};

static bool inflation_begin(struct inflater *inflater, struct failure *failure)
{
    struct inflation *inflation = malloc(sizeof *inflation);
    if (inflation) {
        inflation->stream = (z_stream){0};
        if (inflateInit2(&inflation->stream, -MAX_WBITS) == Z_OK) {
            inflater->inflation = inflation;
            return true;
        }
    }
    free(inflation);
    failure_no_memory(failure);
    return false;
}

static void inflation_end(struct inflater *inflater)
{
    if (inflater->inflation)
        inflateEnd(&inflater->inflation->stream);
    free(inflater->inflation);
    inflater->inflation = NULL;
}

static bool block_fill(struct inflater *inflater, struct failure *failure)
{
    int64_t left = inflater->member.stored_size - inflater->taken;
    int64_t size = inflater->taken == 0 ? FIRST_BLOCK_BYTES : BLOCK_BYTES;
    struct inflation *inflation = inflater->inflation;
    if (inflation->stream.avail_in > 0 || left == 0)
        return true;
    ssize_t count = file_read_some(inflation->block, inflater->member.file,
                                   inflater->member.offset + inflater->taken,
                                   (size_t)(left < size ? left : size), failure);
    if (count < 0)
        return false;
    inflation->stream.next_in = inflation->block;
    inflation->stream.avail_in = (uInt)count;
    inflater->taken += count;
    return true;
}

static ssize_t damage_refuse(const char *cause, struct failure *failure)
{
    failure_set(failure, "its compressed data is damaged: %s", cause);
    return -1;
}

static ssize_t bytes_inflate(void *bytes, struct inflater *inflater, size_t size,
                             struct failure *failure)
{
    if (inflater->ended)
        return 0;
    if (!inflater->inflation && !inflation_begin(inflater, failure))
        return -1;
    z_stream *stream = &inflater->inflation->stream;
    uInt room = size < INT_MAX ? (uInt)size : INT_MAX;
    stream->next_out = bytes;
    stream->avail_out = room;
    int status = Z_OK;
    while (status == Z_OK && stream->avail_out > 0) {
        if (!block_fill(inflater, failure))
            return -1;
        status = inflate(stream, Z_NO_FLUSH);
    }
    if (status != Z_OK && status != Z_STREAM_END)
        return damage_refuse(status == Z_BUF_ERROR ? "it ends early"
                             : stream->msg         ? stream->msg
                                                   : zError(status),
                             failure);

    uInt count = room - stream->avail_out;
    inflater->made += count;
    inflater->crc = libdeflate_crc32(inflater->crc, bytes, count);
    if (inflater->made > inflater->member.size ||
        (status == Z_STREAM_END && inflater->made < inflater->member.size))
        return damage_refuse("it is not of the size that the archive states", failure);
    if (status == Z_STREAM_END) {
        if (inflater->crc != inflater->member.crc)
            return damage_refuse("its CRC is wrong", failure);
        inflater->ended = true;
        inflation_end(inflater);
    }
    return count;
}

static ssize_t inflater_read(void *bytes, struct decoder *decoder, size_t size,
                             struct failure *failure)
{
    struct inflater *inflater = (struct inflater *)decoder;
    for (;;) {
        int64_t gap = inflater->skipped - inflater->made;
        ssize_t count = bytes_inflate(bytes, inflater,
                                      gap > 0 && gap < (int64_t)size ? (size_t)gap : size, failure);
        if (gap <= 0 || count <= 0)
            return count;
    }
}

static void inflater_close(struct decoder *decoder)
{
    inflation_end((struct inflater *)decoder);
    free(decoder);
}

struct decoder *inflater_create(const struct member *member, int64_t skipped)
{
    struct inflater *inflater = malloc(sizeof *inflater);
    if (!inflater)
        return NULL;
    *inflater = (struct inflater){.decoder = {.read = inflater_read, .close = inflater_close},
                                  .member = *member,
                                  .skipped = skipped};
    return &inflater->decoder;
}
