#include "client/jobs/inputs/selection.h"

#include "client/common/shape.h"
#include "client/jobs/inputs/folder.h"

#include <fnmatch.h>
#include <string.h>

// A name such as "a[0]" matches itself, though as a glob it would not. A path within a file is
// named without its first slash, and may be given with it.
static bool glob_fits(const char *glob, const char *name)
{
    glob += *glob == '/' && *name != '/';
    return strcmp(glob, name) == 0 || fnmatch(glob, name, 0) == 0;
}

// A key may begin with a file's name, which a glob for tensors must not fit by chance.
static bool globs_fit(const char *const *globs, const char *name, const char *key)
{
    for (; globs && *globs; globs++)
        if (glob_fits(*globs, name) || (strpbrk(*globs, ":#") && glob_fits(*globs, key)))
            return true;
    return false;
}

bool selection_takes(const struct selection *selection, const char *name, const char *key,
                     const axf_view *view)
{
    if (view->dtype && ((selection->floats && !dtype_is_float(view->dtype)) ||
                        (selection->has_rank && view->rank != selection->rank)))
        return false;
    return (!selection->match || globs_fit(selection->match, name, key)) &&
           !globs_fit(selection->exclude, name, key);
}

bool selection_takes_tensor(const struct selection *selection, const struct input_tensor *tensor)
{
    struct selection rest = *selection;
    if (tensor->title && globs_fit(selection->match, tensor->title, tensor->title))
        rest.match = NULL;
    return !(tensor->title && globs_fit(selection->exclude, tensor->title, tensor->title)) &&
           selection_takes(&rest, tensor->name, tensor->key, &tensor->view);
}

bool selection_excludes_file(const struct selection *selection, const char *name, bool any)
{
    for (const char *const *glob = selection->exclude; glob && *glob; glob++)
        if ((any || strchr(*glob, '/') || weight_kind_of_name(*glob)) && glob_fits(*glob, name))
            return true;
    return false;
}

bool selection_refuse(const struct selection *selection, struct failure *failure)
{
    const char *const *match = selection->match;
    if (match && !match[1] && !selection->exclude && !selection->floats && !selection->has_rank)
        return failure_set(failure, "no tensor matches '%s'; %s lists their names", *match,
                           wording.lister);
    return failure_set(failure, "no tensor matches%s%s%s%s; %s lists their names",
                       match ? SPELLED(" {match}") : "",
                       selection->exclude ? SPELLED(" {exclude}") : "",
                       selection->floats ? SPELLED(" {floats}") : "",
                       selection->has_rank ? SPELLED(" {rank}") : "", wording.lister);
}
