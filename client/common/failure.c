#include "client/common/failure.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool failure_set(struct failure *failure, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->text, sizeof failure->text, SPELLED(format), arguments);
    va_end(arguments);
    failure->status = AXF_OK;
    return false;
}

bool failure_no_memory(struct failure *failure)
{
    failure_set(failure, "out of memory");
    failure->status = AXF_ERROR_NO_MEMORY;
    return false;
}

bool failure_append(struct failure *failure, const char *format, ...)
{
    size_t length = strlen(failure->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->text + length, sizeof failure->text - length, SPELLED(format), arguments);
    va_end(arguments);
    return false;
}

bool failure_check(struct failure *failure, const axf_client *client, axf_status status)
{
    if (status == AXF_OK)
        return true;
    failure_set(failure, "%s", axf_message(client));
    failure->status = status;
    return false;
}
