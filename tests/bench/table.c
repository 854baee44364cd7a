#include "tests/bench/table.h"

#include <err.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char header[] = "name\top\tdtype\tshape\taxes";

enum {
    RANDOM_MAX_RANK = 5
};

// Those that need nothing but an input and its axes.
static uint64_t ops_timed(void)
{
    uint64_t ops = 0;
    OPS_EACH (op, OPS_PLAIN)
        ops |= (op_traits(op) & OP_PARAMETER) ? 0 : OP_BIT(op);
    return ops;
}

// Returns how many integers there were, or -1.
static int integers_parse(int64_t *values, char *text)
{
    int count = 0;
    for (char *item, *end; (item = strsep(&text, ",")); count++) {
        if (count == VIEW_MAX_RANK)
            return -1;
        values[count] = strtoll(item, &end, 10);
        if (end == item || *end)
            return -1;
    }
    return count;
}

static bool ops_parse(uint64_t *ops, char *text, struct error *error)
{
    for (char *name; (name = strsep(&text, ","));) {
        enum op op = op_from_name(name);
        if (op == OP_NONE && strcmp(name, "stats") != 0)
            return error_set(error, STATUS_INVALID, "unknown operation '%s'", name);
        if (op != OP_NONE && !(OP_BIT(op) & ops_timed()))
            return error_set(error, STATUS_INVALID,
                             "%s needs more than an input and axes, so no table can hold it", name);
        *ops |= op == OP_NONE ? OPS_STATS : OP_BIT(op);
    }
    return true;
}

static bool case_parse(struct bench_case *row, char *line, struct error *error)
{
    char *fields[5];
    for (int i = 0; i < 5; i++)
        fields[i] = strsep(&line, "\t");
    if (!fields[4] || line)
        return error_set(error, STATUS_INVALID, "a row has five tab-separated fields");
    if (snprintf(row->name, sizeof row->name, "%s", fields[0]) >= (int)sizeof row->name)
        return error_set(error, STATUS_INVALID, "the name is too long");
    enum dtype dtype = dtype_from_name(fields[2]);
    if (dtype == DTYPE_NONE)
        return error_set(error, STATUS_INVALID, "unknown dtype '%s'", fields[2]);

    int64_t shape[VIEW_MAX_RANK], axes[VIEW_MAX_RANK];
    bool all = strcmp(fields[4], "all") == 0;
    int rank = integers_parse(shape, fields[3]);
    int axis_count = all ? 0 : integers_parse(axes, fields[4]);
    if (rank < 0 || axis_count < 0)
        return error_set(error, STATUS_INVALID, "the %s must be at most %d integers",
                         rank < 0 ? "shape" : "axes", VIEW_MAX_RANK);

    struct view view;
    uint32_t mask = AXES_ALL;
    if (!view_init(&view, dtype, rank, shape, error) ||
        (!all && !view_axes_mask(&mask, rank, axes, axis_count, error)))
        return false;
    if (view_elements(&view) == 0)
        return error_set(error, STATUS_INVALID, "an empty tensor has nothing to time");
    row->trial = trial_shape(dtype, rank, shape, mask);
    return ops_parse(&row->trial.options.ops, fields[1], error);
}

struct bench_case *table_read(size_t *count, const char *path)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!file)
        err(2, "%s", path);

    struct bench_case *cases = NULL;
    char *line = NULL;
    size_t capacity = 0;
    *count = 0;
    for (int number = 1; getline(&line, &capacity, file) >= 0; number++) {
        line[strcspn(line, "\r\n")] = '\0';
        if (!*line || *line == '#' || strcmp(line, header) == 0)
            continue;
        struct bench_case *grown = reallocarray(cases, *count + 1, sizeof *cases);
        if (!grown)
            err(2, "%s", path);
        cases = grown;
        struct error error;
        if (!case_parse(&cases[(*count)++], line, &error))
            errx(2, "%s:%d: %s", path, number, error.message);
    }
    if (ferror(file))
        err(2, "%s", path);
    free(line);
    fclose(file);
    return cases;
}

// Cuts the logarithm of the size at uniform points. Returns the number of elements.
static int64_t shape_draw(int64_t *shape, int rank, struct random *random, int64_t elements)
{
    double weights[RANDOM_MAX_RANK], total = 0;
    for (int axis = 0; axis < rank; axis++)
        total += weights[axis] = -log(1 - random_unit(random));
    int64_t product = 1;
    for (int axis = 0; axis < rank; axis++)
        product *= shape[axis] = llround(pow((double)elements, weights[axis] / total));
    return product;
}

void table_print_random(int64_t count, uint64_t seed, int64_t min_bytes)
{
    puts(header);
    for (int64_t number = 0; number < count; number++) {
        struct random random = random_start(seed, (uint64_t)number);
        enum op op = op_draw(&random, ops_timed());
        enum dtype dtype = (enum dtype)random_between(&random, DTYPE_NONE + 1, DTYPE_END - 1);
        int rank = (int)random_between(&random, 1, RANDOM_MAX_RANK);
        int64_t axes = random_between(&random, 1, AXIS(rank) - 1);

        int64_t fewest = (min_bytes + dtype_size(dtype) - 1) / dtype_size(dtype);
        int64_t shape[RANDOM_MAX_RANK], elements;
        do
            elements =
                shape_draw(shape, rank, &random, random_magnitude(&random, fewest, 4 * fewest));
        while (elements < fewest || elements > 4 * fewest);

        printf("random-%" PRIu64 "-%" PRId64 "\t%s\t%s", seed, number, op_name(op),
               dtype_name(dtype));
        for (int axis = 0; axis < rank; axis++)
            printf("%c%" PRId64, axis ? ',' : '\t', shape[axis]);
        for (int axis = 0; axis < rank; axis++)
            if (axes & AXIS(axis))
                printf("%c%d", axes & (AXIS(axis) - 1) ? ',' : '\t', axis);
        putchar('\n');
    }
}
