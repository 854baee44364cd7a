// The daemon's memory for a tensor that is to be named.
#pragma once

#include "client/include/axfold.h"

// Makes a tensor of the view's dtype and shape. If `device` is NULL or "auto" it goes where
// `source` is, which may be NULL or on no device; else on the first GPU that opens, or the CPU.
// On a GPU it is exportable, unless the daemon forbids that or has room only for a plain one.
axf_status resident_create(axf_tensor **tensor, axf_client *client, const axf_view *view,
                           const char *device, const axf_tensor *source);
