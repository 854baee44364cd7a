// A sheet as a file. Its extension picks the format.
#pragma once

#include "client/common/permissions.h"
#include "client/jobs/sheets/sheet.h"

#include <stdio.h>

struct report_format {
    const char *extensions[3]; // the last is NULL
    void (*print)(FILE *stream, const struct sheet *sheet);
    struct picturing picturing;
};

extern const struct report_format csv_report, markdown_report, html_report;

// Sets the sheet's format, and fails if its output may be an input.
bool report_prepare(struct sheet *sheet, struct failure *failure);
// Of an arranged sheet. It replaces any old file in one step.
bool report_save(const struct sheet *sheet, const struct audience *audience,
                 struct failure *failure);
