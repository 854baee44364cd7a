// The migration of saved states from version 1, which differs only in its accumulators' words.
#pragma once

#include "client/lib/state/state_file.h"

// For each output.
int64_t version_1_words(const struct spec *spec);
// Whether it can make fields of these sizes, by tag, for the spec.
bool version_1_fills(const struct spec *spec, const uint8_t *field_words);
// Reads whole outputs, and gives `count` words of such fields.
void version_1_take(unsigned char *words, struct state_reader *reader, int64_t count,
                    const uint8_t *field_words);
