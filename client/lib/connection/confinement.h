// What a process is confined to: its GPUs, CPUs, priority, limits and batch job. A daemon inherits
// all that from the client that starts it, and so must serve only clients that are confined alike.
#pragma once

#include "proto/address.h"

// Letters and digits that stand for the calling thread's confinement.
void confinement_tag(char tag[TAG_BYTES]);
