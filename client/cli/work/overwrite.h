// Guards the files that a command writes against the slips that a shell's wildcards invite:
//
//   axfold reduce sum -o *.npy                       the first input takes the output's place
//   axfold merge *.state --save-state total.state    the last run's total is among the inputs
#pragma once

#include "client/cli/work/work.h"
#include "client/common/atomic_file.h"
#include "client/jobs/inputs/inputs.h"

// These complain before they return false.

// Comes before any work, for a file that is to be written.
bool overwrite_check(const struct work *work, const char *path);
// Comes once an input has been read: it must not lose to the output what was passed over in it.
bool overwrite_check_input(const struct work *work, const struct input *input);
// Comes once the file is complete, and gives it its provenance. `columns` is as in that.
bool overwrite_approve(const struct work *work, const char *path, const struct atomic_file *file,
                       uint64_t columns);
