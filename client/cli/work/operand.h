// --where, --where-not, --other, --weights and --by: a tensor beside each input. It is read as its
// file says: of the options, only --missing and --raw apply, and only to --other.
#pragma once

#include "client/cli/work/work.h"
#include "client/jobs/source.h"
#include "proto/spec.h"

// What the role's option gives, or NULL.
const char *operand_name(const struct options *options, enum role role);
// *tensor is NULL if the role's option is not given. Even if this fails it must be released, and
// then the source closed, which starts as all zeros. A mask of any dtype becomes one of bytes.
bool operand_open(axf_tensor **tensor, struct source *source, enum role role, struct work *work);
