#include "kernels/devices/cgroup.h"

#include "kernels/plan/arithmetic.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void cgroup_read(long long numbers[2], const char *folder, const char *name)
{
    char path[PATH_MAX + NAME_MAX], line[64] = "", *rest;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file && !fgets(line, sizeof line, file))
        line[0] = '\0';
    if (file)
        fclose(file);
    numbers[0] = strtoll(line, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

// A container may have its own group mounted at the top, which the walk comes to last.
static int64_t hierarchy_least(const char *root, const char *controller, const char *group,
                               cgroup_limit_function *limit)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s%s%s", root, *controller ? "/" : "", controller, group);
    int64_t least = INT64_MAX;
    for (char *end = folder + strlen(folder); end && end >= folder + strlen(root);
         end = strrchr(folder, '/')) {
        *end = '\0';
        least = lesser(least, limit(folder, !*controller));
    }
    return least;
}

static bool controllers_have(char *controllers, const char *wanted)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

int64_t cgroup_least(const char *membership, const char *root, const char *controller,
                     cgroup_limit_function *limit)
{
    int64_t least = INT64_MAX;
    FILE *file = fopen(membership, "re");
    for (char line[PATH_MAX]; file && fgets(line, sizeof line, file);) {
        char *rest = line; // NUMBER:CONTROLLERS:GROUP
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        const char *group = strsep(&rest, "\n");
        const bool unified = group && !*controllers;
        if (unified || (group && controllers_have(controllers, controller)))
            least = lesser(least, hierarchy_least(root, unified ? "" : controller, group, limit));
    }
    if (file)
        fclose(file);
    return least;
}
