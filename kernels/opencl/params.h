// What the host tells the kernels. It is OpenCL C too, whose arguments can hold no bool and no
// pointer, so structures that have those travel as words.
#pragma once

#include "kernels/opencl/flags.h"
#include "kernels/ops/quantile.h"
#include "kernels/ops/slot.h"
#include "kernels/ops/top.h"

#define PACKED(type, name) uint64_t name[sizeof(type) / sizeof(uint64_t)]

enum {
    PASS_MAX_RESULTS = 13,
    LOCAL_COUNTERS = 4096 + 1, // of a row that a work-group counts in local memory
    SORT_DIGIT_BITS = 8,
    SELECT_DIGIT_BITS = 4,
    TRAVERSAL_MAX_RESULTS = 4,
    FEW_MAX_LENGTH = 16,
    FEW_OUTPUTS = 2, // that a work-item takes side by side
};

// The elements that a work-item takes at once, of an input alone and of two.
#define BATCH_OF(size) ((size) == 8 ? 8 : 16)
#define PAIR_BATCH 4
// The same in the rows and columns kernels.
#define UNIT_BYTES 16
#define ROWS_UNITS 4
#define COLUMNS_BATCH(size) ((size) == 8 ? 8 : (size) == 4 ? 16 : 32)

struct walk_axis {
    int64_t strides[ROLE_COUNT];
    int64_t step;
    uint32_t extent;
    uint32_t unused; // so that walks compare as bytes
};

// A chunk, as slices. A slice is the elements of one output, or with labels of one group of one:
// then its number is the output's, plus its label times `outputs`.
struct chunk_walk {
    struct walk_axis line;                // the reduced axis that runs fastest
    struct walk_axis axes[VIEW_MAX_RANK]; // the kept ones, and then the other reduced ones
    int32_t kept_rank;
    int32_t rank;
    int64_t first_output;
    int64_t first_index;
    uint32_t outputs;
    uint32_t length;
    uint32_t groups;         // 0 without labels
    uint32_t shared_outputs; // the nearest, which have the same labels and so share a sort
};

// How work-items share some slices. Each is cut into `splits` along the grid's second dimension,
// and a work-group gives each part 2^lane_bits lanes.
struct spread {
    uint32_t first;
    uint32_t count;
    uint32_t splits;
    uint32_t lane_bits;
    uint32_t lanes_adjoin; // otherwise neighbouring work-items have neighbouring slices
};

enum reduce_source {
    SOURCE_ELEMENTS,
    SOURCE_PARTIALS, // `parts` states for each slice
    SOURCE_SAVED,    // a slot for each
};

// What a pass does with each slice's state: see struct target.
struct settling {
    PACKED(struct reduction_options, options);
    struct slot_map map;
    uint32_t slot_words;
    uint32_t ticket;
    uint8_t first;
    uint8_t last;
    uint8_t spans;
    uint8_t may_overflow;
    uint8_t result_count;
    uint8_t ops[PASS_MAX_RESULTS];
    uint8_t sizes[PASS_MAX_RESULTS];
};

struct reduce_params {
    struct spread spread;
    struct settling settling;
    int64_t index_shift;
    uint32_t parts;
    uint8_t source;
    uint8_t keeps_partials; // and settles nothing
    uint8_t dtype;
    uint8_t other_dtype;
};

// For rows, columns and few. Work-items are numbered by `near` outputs, then lanes, then the
// work-group's other outputs. In a step, an output's lanes take one segment of a line.
struct traversal_params {
    PACKED(struct reduction_options, options);
    uint32_t outputs;
    uint32_t group_outputs;
    uint32_t near;
    uint32_t lanes;
    uint32_t near_reciprocal; // times 2^16, rounded up
    uint32_t lanes_reciprocal;
    uint32_t segments; // of a line
    uint32_t steps;    // for each output
    uint32_t split_steps;
    uint32_t inside; // in rows, a lane's units need no mask if they start before this position
    // Without results, it writes partial states. These two have a byte for each result.
    uint32_t result_count;
    uint32_t ops;
    uint32_t sizes;
    uint32_t ticket;
    uint32_t may_overflow;
};

struct repair_params {
    struct settling settling; // with only the results of totals
    uint32_t count;           // of slices
    uint32_t lanes;           // more than one add up in a ledger
    uint32_t lanes_adjoin;
    uint32_t dtype;
};

struct count_params {
    struct spread spread;
    PACKED(struct binning, binning);
    uint32_t weight_dtype;
    uint32_t in_local;
};

struct rank_params {
    PACKED(struct binning, binning);
    PACKED(struct quantiles, quantiles);
    uint32_t dtype;
    uint32_t quantile; // that is stored
};

struct select_params {
    struct spread spread;
    PACKED(struct quantiles, quantiles);
    uint32_t quantile;
};

struct top_params {
    PACKED(struct top, top);
    int64_t index_shift;
    uint32_t count; // of rows, or of slices
    uint32_t lanes; // each of which has a row for each slice
    uint32_t lanes_adjoin;
    uint32_t by_place;  // the rows that are written are at their slices' places
    uint32_t direction; // that is stored
};

struct sort_params {
    uint32_t dtype; // of the labels
    uint32_t positions;
    uint32_t key_count;
    uint32_t shift;
    uint32_t digits;
    uint32_t stretches; // of positions, for one work-item each
    uint32_t stretch_length;
};

struct transfer_params {
    struct {
        int64_t stride;
        int64_t step;
        uint32_t extent;
    } axes[VIEW_MAX_RANK + 1];
    uint32_t rank;
    uint32_t count;
    uint32_t size;
    uint32_t by_bytes; // since it is unaligned or swapped
    uint32_t swapped;
};
