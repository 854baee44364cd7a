// Finding the pieces of a run_cut. A key's first piece follows from where its run begins, so there
// is no table of them.
#pragma once

#include "kernels/cuda/kernels/block.cuh"

namespace
{

LANE_FUNCTION uint32_t run_first_piece(const run_cut &runs, uint32_t key)
{
    return key + (runs.starts[key] >> runs.piece_bits) - (runs.starts[0] >> runs.piece_bits);
}

struct run_piece {
    uint32_t output;
    uint32_t begin; // in the sorted list
    uint32_t length;
};

// `number` counts the shared outputs of each piece in turn.
LANE_FUNCTION run_piece run_piece_find(const run_cut &runs, uint32_t number)
{
    uint32_t piece = number;
    const uint32_t shared = divide(piece, runs.shared);
    uint32_t key = piece - min(piece, runs.pieces - runs.keys);
    FOR_ROLLED (uint32_t left = min(piece, runs.keys - 1) - key + 1; left > 1; left -= left / 2)
        key += run_first_piece(runs, key + left / 2) <= piece ? left / 2 : 0;
    const uint32_t cut = (runs.starts[0] >> runs.piece_bits) + piece - key;
    const uint32_t end = min(runs.starts[key + 1], (cut + 1) << runs.piece_bits);
    const uint32_t begin = min(max(runs.starts[key], cut << runs.piece_bits), end);
    return {key * runs.shared.divisor + shared, begin, end - begin};
}

// An output's pieces, which are numbered `runs.shared` apart.
struct run_pieces {
    uint32_t first;
    uint32_t count;
};

LANE_FUNCTION run_pieces run_pieces_find(const run_cut &runs, uint32_t output)
{
    uint32_t key = output;
    const uint32_t shared = divide(key, runs.shared), first = run_first_piece(runs, key);
    return {first * runs.shared.divisor + shared, run_first_piece(runs, key + 1) - first};
}

} // namespace
