#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif
// Writes the fewest digits that read back as the f64, or the f32 if `single`. Returns their end.
char *number_shortest(char *text, char *end, double value, bool single);
#ifdef __cplusplus
}
#endif
