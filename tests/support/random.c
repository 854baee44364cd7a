#include "tests/support/random.h"

#include <math.h>

struct random random_start(uint64_t seed, uint64_t stream)
{
    struct random random = {seed};
    random.state = random_bits(&random) ^ stream;
    random.state = random_bits(&random);
    return random;
}

uint64_t random_bits(struct random *random)
{
    uint64_t bits = random->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

int64_t random_between(struct random *random, int64_t low, int64_t high)
{
    return low + (int64_t)(random_bits(random) % (uint64_t)(high - low + 1));
}

int64_t random_magnitude(struct random *random, int64_t low, int64_t high)
{
    double ratio = ((double)high + 1) / (double)low;
    int64_t value = (int64_t)((double)low * pow(ratio, random_unit(random)));
    return value > high ? high : value;
}

double random_unit(struct random *random)
{
    return (double)(random_bits(random) >> 11) * 0x1p-53;
}

// Marsaglia's polar method.
double random_normal(struct random *random)
{
    for (;;) {
        double x = 2 * random_unit(random) - 1;
        double y = 2 * random_unit(random) - 1;
        double square = x * x + y * y;
        if (square > 0 && square < 1)
            return x * sqrt(-2 * log(square) / square);
    }
}

bool random_chance(struct random *random, double probability)
{
    return random_unit(random) < probability;
}
