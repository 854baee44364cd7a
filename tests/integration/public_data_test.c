// Other projects' data, from the folder $AXFOLD_PUBLIC_DATA: ONNX's reduction cases, NIST's
// univariate data sets, and .npy and safetensors files.
#include "client/jobs/inputs/inputs.h"
#include "tests/integration/support/service.h"
#include "tests/support/element.h"

#include <glob.h>
#include <limits.h>
#include <math.h>
#include <unistd.h>

static void public_path(char *path, const char *folder, const char *name, const char *suffix)
{
    const char *root = getenv("AXFOLD_PUBLIC_DATA");
    if (!root || !*root)
        cr_skip_test("AXFOLD_PUBLIC_DATA is not set");
    snprintf(path, PATH_MAX, "%s/%s/%s%s", root, folder, name, suffix);
}

static char *public_read(const char *folder, const char *name, const char *suffix)
{
    char path[PATH_MAX];
    public_path(path, folder, name, suffix);
    return file_read(NULL, path);
}

// Splits off the next line of a table. Returns false at its end.
static bool row_next(char **fields, int count, char **text)
{
    char *line = strsep(text, "\n");
    for (int i = 0; i < count; i++)
        if (!(fields[i] = strsep(&line, "\t")))
            return false;
    return true;
}

static axf_tensor *onnx_open(const char *name, const char *suffix)
{
    char path[PATH_MAX];
    struct input input;
    struct failure failure;
    axf_tensor *tensor;
    public_path(path, "onnx/npy", name, suffix);
    cr_assert(input_open(&input, path, NULL, &failure), "cannot read %s", path);
    cr_assert(input_attach(&tensor, &input, 0, &input.tensors->view, service.client, &failure));
    input_close(&input);
    return tensor;
}

// Returns 0 for an operation that axfold lacks.
static axf_op onnx_op(const char *name)
{
    static const char *const names[OP_END] = {
        [AXF_SUM] = "ReduceSum",  [AXF_PROD] = "ReduceProd", [AXF_MEAN] = "ReduceMean",
        [AXF_NORM1] = "ReduceL1", [AXF_NORM2] = "ReduceL2",  [AXF_SUMSQ] = "ReduceSumSquare",
        [AXF_MIN] = "ReduceMin",  [AXF_MAX] = "ReduceMax",   [AXF_LOGSUMEXP] = "ReduceLogSumExp",
        [AXF_ARGMIN] = "ArgMin",  [AXF_ARGMAX] = "ArgMax",
    };
    int op = OP_END - 1;
    while (op > 0 && !(names[op] && strcmp(name, names[op]) == 0))
        op--;
    return (axf_op)op;
}

static void onnx_compare(const char *name, const axf_result *result)
{
    uint64_t buffer[1024];
    axf_tensor *stored = onnx_open(name, ".out.npy");
    const axf_view *view = axf_tensor_view(axf_result_tensor(result, 0)),
                   *expected = axf_tensor_view(stored);
    cr_assert(view->dtype == expected->dtype && view->rank == expected->rank &&
                  memcmp(view->shape, expected->shape, sizeof(int64_t) * view->rank) == 0,
              "%s: the dtype or the shape differs", name);
    cr_assert_leq(axf_tensor_count(stored), 1024);
    MUST(
        axf_download(buffer, axf_tensor_count(stored) * axf_dtype_size(view->dtype), stored, NULL));

    // The stored results were themselves worked out in the input's precision.
    long double tolerance = view->dtype == AXF_F32 ? 2e-6L : 1e-13L;
    for (int64_t i = 0; i < axf_tensor_count(stored); i++) {
        long double value = element_get(axf_result_data(result, 0), (enum dtype)view->dtype, i);
        long double right = element_get(buffer, (enum dtype)view->dtype, i);
        cr_expect(isinf(right) ? value == right
                               : fabsl(value - right) <= tolerance * fmaxl(1, fabsl(right)),
                  "%s: %Lg, not %Lg", name, value, right);
    }
    axf_tensor_release(stored);
}

SERVICE_TEST(onnx_cases)
{
    enum {
        NAME,
        OP,
        AXES = 4,
        KEEPDIMS,
        LAST_INDEX,
        COLUMNS
    };
    char *table = public_read("onnx", "cases", ".tsv"), *rest = table, *row[COLUMNS];
    int compared = 0;
    while (row_next(row, COLUMNS, &rest)) {
        axf_op op = onnx_op(row[OP]);
        if (!op || *row[LAST_INDEX] == '1')
            continue;
        int axes[AXF_MAX_RANK];
        axf_reduce_options options = {.size = sizeof options,
                                      .axes = strcmp(row[AXES], "all") == 0 ? NULL : axes,
                                      .flags = *row[KEEPDIMS] == '1' ? AXF_REDUCE_KEEPDIMS : 0,
                                      .device = service.device};
        for (char *list = row[AXES]; options.axes && list && strcmp(list, "none") != 0;)
            axes[options.axis_count++] = (int)strtol(strsep(&list, ","), NULL, 10);

        axf_result *result;
        axf_tensor *input = onnx_open(row[NAME], ".in.npy");
        axf_status status = axf_reduce(&result, input, &op, 1, &options, NULL);
        if (axf_tensor_count(input) == 0 && (op == AXF_MIN || op == AXF_MAX)) {
            REFUSED(status, AXF_ERROR_INVALID, axf_op_name(op)); // as in NumPy, and unlike ONNX
        } else {
            MUST(status);
            onnx_compare(row[NAME], result);
            compared++;
        }
        axf_result_release(result);
        axf_tensor_release(input);
    }
    cr_expect_eq(compared, 99);
    free(table);
}

// Against the exact results for the values as f64 holds them.
SERVICE_TEST(nist_sets)
{
    enum {
        NAME,
        COUNT,
        MEAN = 4,
        DEVIATION,
        COLUMNS
    };
    char *table = public_read("strd", "certified", ".tsv"), *rest = table, *row[COLUMNS];
    int compared = 0;
    for (strsep(&rest, "\n"); row_next(row, COLUMNS, &rest); compared++) {
        int64_t count = strtoll(row[COUNT], NULL, 10);
        char *text = public_read("strd/values", row[NAME], ".txt"), *next = text;
        axf_tensor *input = tensor_make(NULL, AXF_F64, 1, &count);
        double *values = axf_tensor_data(input), magnitudes = 0;
        for (int64_t i = 0; i < count; i++)
            magnitudes += fabs(values[i] = strtod(next, &next));

        axf_result *result;
        axf_reduce_options options = {.size = sizeof options, .ddof = 1, .device = service.device};
        MUST(axf_reduce(&result, input, (axf_op[]){AXF_MEAN, AXF_STD}, 2, &options, NULL));
        double mean = *(const double *)axf_result_data(result, 0);
        double deviation = *(const double *)axf_result_data(result, 1);
        cr_expect(fabs(mean - strtod(row[MEAN], NULL)) <= 0x1p-48 * magnitudes / (double)count,
                  "%s: mean %.17g", row[NAME], mean);
        cr_expect(fabs(deviation / strtod(row[DEVIATION], NULL) - 1) <= 1e-12, "%s: std %.17g",
                  row[NAME], deviation);
        axf_result_release(result);
        axf_tensor_release(input);
        free(text);
    }
    cr_expect_eq(compared, 9);
    free(table);
}

struct tally {
    int read;
    int refused;
    // Of (i + 1) × the i-th element in C order, over the finite ones, so that the order counts too.
    double checksum;
};

static void refusal_count(struct tally *tally, const char *path, const char *cause)
{
    cr_expect(strstr(cause, "complex") || strstr(cause, "string"), "%s: %s", path, cause);
    tally->refused++;
}

static void tensor_count(struct tally *tally, struct input *input, size_t index)
{
    const axf_view *view = &input->tensors[index].view;
    struct failure failure;
    axf_tensor *tensor;
    if (!input_attach(&tensor, input, index, view, service.client, &failure)) {
        refusal_count(tally, input->tensors[index].path, failure.text);
        return;
    }
    uint64_t elements[1024];
    int64_t count = axf_tensor_count(tensor);
    cr_assert_leq(count, 1024);
    MUST(axf_download(elements, count * axf_dtype_size(view->dtype), tensor, NULL));
    for (int64_t i = 0; i < count; i++) {
        double value = (double)element_get(elements, (enum dtype)view->dtype, i);
        tally->checksum += isfinite(value) ? (double)(i + 1) * value : 0;
    }
    tally->read++;
    axf_tensor_release(tensor);
}

// Files that other projects' writers made.
CPU_TEST(public_files_give_numpys_values)
{
    // As NumPy and the safetensors library read them.
    static const struct {
        const char *pattern;
        struct tally right;
    } cases[] = {
        {"npy/libnpy/*", {19, 4, 797292}},
        {"npy/npyio/*", {86, 0, 9305}},
        {"npy/numpy/*", {2, 0, 6}},
        {"safetensors/*/non_sharded/*", {99, 0, 6020063.002906331}},
        {"safetensors/*/sharded", {36, 0, 1460752.5014531657}},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        char pattern[PATH_MAX];
        public_path(pattern, ".", cases[i].pattern, "");
        glob_t paths;
        cr_assert_eq(glob(pattern, 0, NULL, &paths), 0, "%s", pattern);
        struct tally tally = {0};
        for (size_t j = 0; j < paths.gl_pathc; j++) {
            struct input input;
            struct failure failure;
            if (!input_open(&input, paths.gl_pathv[j], NULL, &failure))
                refusal_count(&tally, paths.gl_pathv[j], failure.text);
            for (size_t index = 0; index < input.tensor_count; index++)
                tensor_count(&tally, &input, index);
            for (size_t index = 0; index < input.remarks.count; index++)
                tally.refused += strstr(input.remarks.items[index].text, "no numbers") != NULL;
            input_close(&input);
        }
        globfree(&paths);
        const struct tally *right = &cases[i].right;
        cr_expect(tally.read == right->read && tally.refused == right->refused &&
                      fabs(tally.checksum - right->checksum) < 1e-6,
                  "%s: %d read, %d refused, checksum %.17g", pattern, tally.read, tally.refused,
                  tally.checksum);
    }
}
