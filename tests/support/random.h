// Seeded random numbers (SplitMix64). A seed gives the same integers on every machine.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct random {
    uint64_t state;
};

// Different streams of one seed are unrelated.
struct random random_start(uint64_t seed, uint64_t stream);
uint64_t random_bits(struct random *random);
// From `low` to `high`, both included.
int64_t random_between(struct random *random, int64_t low, int64_t high);
// The same with a uniform logarithm; `low` is positive.
int64_t random_magnitude(struct random *random, int64_t low, int64_t high);
// In [0, 1).
double random_unit(struct random *random);
double random_normal(struct random *random);
bool random_chance(struct random *random, double probability);
