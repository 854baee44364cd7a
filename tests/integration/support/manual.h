// Runs the commands that a page of the manual shows, so that the page stays true.
#pragma once

// Runs, in the sandbox, each "$ " line of the console blocks under the heading "## `title`", or
// with NULL of the whole page. What a command prints, errors included, must be what the page shows
// below it. It must exit with 0, or with 1 if it shows findings. A line that ends in a backslash
// goes on, and $? carries over.
void manual_run(const char *path, const char *title);

int manual_count_sections(const char *path);
