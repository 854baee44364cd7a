// Lists the tensors of files, from their headers alone.
#pragma once

#include "client/cli/work/work.h"

// Of the work's operands. Returns whether every tensor could be listed.
bool contents_list(struct work *work);
