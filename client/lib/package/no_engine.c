// libaxfold leaves all work to the daemon.
#include "client/lib/embedded.h"

const struct embedded_engine *const embedded = NULL;
