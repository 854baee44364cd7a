// A sharded checkpoint's index, beside two sound shards and a damaged one.
#include "tests/fuzz/files.h"

#include <stdio.h>
#include <string.h>

enum {
    SHARD_BYTES = 256
};

static void shard_write(const char *name, const char *first, const char *second)
{
    char shard[SHARD_BYTES] = "";
    uint64_t length =
        (uint64_t)snprintf(shard + sizeof length, sizeof shard - sizeof length,
                           "{\"%s\":{\"dtype\":\"F32\",\"shape\":[2],\"data_offsets\":[0,8]},"
                           "\"%s\":{\"dtype\":\"BF16\",\"shape\":[],\"data_offsets\":[8,10]}}",
                           first, second);
    memcpy(shard, &length, sizeof length);
    fuzz_file(name, shard, sizeof length + length + 10);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool prepared;
    if (!prepared) {
        shard_write("1.safetensors", "a", "b");
        shard_write("2.safetensors", "c", "d");
        shard_write("3.safetensors", "e", "\"");
        prepared = true;
    }
    const char *path = fuzz_file("x.safetensors.index.json", data, size);
    input_exercise(path, SHARD_BYTES, NULL);
    input_exercise(path, SHARD_BYTES,
                   &(struct input_options){.selection.match = (const char *[]){"[bc]*", NULL}});
    return 0;
}
