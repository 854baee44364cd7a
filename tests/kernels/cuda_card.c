#include "tests/kernels/cuda_card.h"

#include "kernels/cuda/reducer.h"

void reducer_shrink(struct cuda_reducer *reducer)
{
    reducer->card.multiprocessors = 1;
    card_fit_tiles(&reducer->card, 64 << 10, 0); // as on Turing
}
