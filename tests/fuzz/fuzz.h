// What every fuzz target may use. A target is NAME_fuzz.c, a line in CMakeLists.txt, the folder
// seeds/NAME and, if it helps, dictionaries/NAME.dict.
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// A broken promise is a finding, like a crash.
#define FUZZ_REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

// The bytes and a closing zero, for the caller to free.
char *fuzz_text(const uint8_t *data, size_t size);
// Writes a file in a temporary folder of this process's own. The path is valid until the next call.
const char *fuzz_file(const char *name, const void *data, size_t size);
// Of the descriptors that are open, for finding leaks of them.
int fuzz_descriptor_count(void);
