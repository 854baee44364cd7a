// The value of --columns.
#include "tests/fuzz/files.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char table[] = "time;\"a,b\";2;note;time\n1;2,5;3;dry;4\n5;6;;wet;8\n";
    char *columns = fuzz_text(data, size);
    file_exercise("x.csv", (const uint8_t *)table, sizeof table - 1,
                  &(struct input_options){.table.columns = columns});
    free(columns);
    return 0;
}
