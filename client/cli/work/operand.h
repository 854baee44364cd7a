// --where and --other: a tensor beside each input. It is read as its file says: of the options,
// only --missing applies, and only to --other.
#pragma once

#include "client/cli/work/work.h"
#include "proto/spec.h"

// *tensor is NULL if the role's option is not given, and must be released even if this fails. A
// mask of any dtype becomes one of bytes. *labels, unless that is NULL, takes a copy of a table's.
bool operand_open(axf_tensor **tensor, char ***labels, enum role role, struct work *work);
