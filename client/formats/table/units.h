// Tells a unit under a column's name from a word that a logger wrote for a failed reading.
#pragma once

#include "client/formats/table/lines.h"

// A symbol such as mV, a word such as seconds, or a compound such as m/s.
bool cell_is_unit(struct span cell);
