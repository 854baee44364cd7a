// The configuration file: INI text with the sections [daemon] and [limits].
#pragma once

#include "daemon/server/config.h"

// Applies the file to `config`, up to its first error, which begins "PATH:LINE: ".
bool config_file_read(struct config *config, const char *path, struct error *error);
