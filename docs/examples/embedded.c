// Sums the columns of this program's own array, in place and with no daemon.
//
//   cc embedded.c $(pkg-config --cflags --libs axfold-embedded)
#include <axfold.h>

#include <stdio.h>

int main(void)
{
    float matrix[2][3] = {{1, 2, 3}, {4, 5, 6}};
    axf_view view;
    axf_view_init(&view, AXF_F32, 2, (int64_t[]){2, 3});

    axf_client *client;
    axf_tensor *tensor = NULL;
    axf_result *result = NULL;
    axf_connect_options lazy = {.size = sizeof lazy, .flags = AXF_CONNECT_LAZY};
    axf_reduce_options down = {.size = sizeof down, .axes = (int[]){0}, .axis_count = 1};
    int failed = axf_connect(&client, &lazy) ||
                 axf_tensor_wrap(&tensor, client, matrix, sizeof matrix, &view, NULL) ||
                 axf_reduce(&result, tensor, (axf_op[]){AXF_SUM}, 1, &down, NULL);
    if (failed) {
        fprintf(stderr, "%s\n", axf_message(client));
    } else {
        const float *sums = axf_result_data(result, 0);
        printf("column sums: %g %g %g\n", sums[0], sums[1], sums[2]);
    }
    axf_result_release(result);
    axf_tensor_release(tensor);
    axf_disconnect(client);
    return failed;
}
