// Fills a tensor in shared memory and prints each column's mean and std. Usage: reduce [DEVICE]
#include <axfold.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    axf_client *client = NULL;
    axf_tensor *x = NULL;
    axf_result *result = NULL;
    axf_connect_options start = {.size = sizeof start, .flags = AXF_CONNECT_START};
    axf_reduce_options down = {.size = sizeof down, .axes = (int[]){0}, .axis_count = 1};
    down.device = argc > 1 ? argv[1] : NULL;
    int failed = axf_connect(&client, &start) ||
                 axf_tensor_create(&x, client, AXF_F32, 2, (int64_t[]){1000, 3}, NULL, NULL);
    for (int i = 0; !failed && i < 3000; i++)
        ((float *)axf_tensor_data(x))[i] = (float)i;
    failed = failed || axf_reduce(&result, x, (axf_op[]){AXF_MEAN, AXF_STD}, 2, &down, NULL);
    const float *mean = axf_result_data(result, 0), *std = axf_result_data(result, 1);
    for (int i = 0; !failed && i < 3; i++)
        printf("%s: mean %.1f, std %.3f\n", axf_result_device(result), mean[i], std[i]);
    if (failed)
        fprintf(stderr, "%s\n", axf_message(client));
    axf_result_release(result);
    axf_tensor_release(x);
    axf_disconnect(client);
    return failed;
}
