// Files that other projects' writers made, from the folder $AXFOLD_PUBLIC_DATA.
#include "client/formats/input.h"
#include "tests/integration/service.h"
#include "tests/support/element.h"

#include <glob.h>
#include <limits.h>
#include <math.h>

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
    const char *root = getenv("AXFOLD_PUBLIC_DATA");
    if (!root || !*root)
        cr_skip_test("AXFOLD_PUBLIC_DATA is not set");
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        char pattern[PATH_MAX];
        snprintf(pattern, sizeof pattern, "%s/%s", root, cases[i].pattern);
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
