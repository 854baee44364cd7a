// The values of the daemon's settings, as a file and the command line both write them.
#pragma once

#include "daemon/server/config.h"

void settings_default(struct config *config);

// Takes a key of the [daemon] section. The error gives the cause without the key.
bool setting_set(struct config *config, const char *key, const char *value, struct error *error);

// Adds a list of names to the choice, where the key "device" replaces it.
bool setting_add_devices(struct device_choice *choice, const char *value, struct error *error);
