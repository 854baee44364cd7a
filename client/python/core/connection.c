#include "client/python/core/connection.h"

#include "client/lib/connection/find.h"
#include "proto/address.h"
#include "proto/spin.h"

#include <poll.h>
#include <unistd.h>

enum {
    // More would gain little, since the daemon spreads each large job over all its cores, and a
    // user's quota of connections must serve dozens of workers.
    DAEMON_CONNECTIONS = 4,
    LASTING_CONNECTIONS = 64,
    // A daemon that has just answered is taken to be there still, which spares a system call.
    TRUSTED_NS = 20 * 1000,
    SIGNALS_INTERVAL_NS = 100 * 1000 * 1000,
};

enum group {
    GROUP_BRIEF,
    GROUP_LASTING,
    GROUP_DAEMON,
    GROUP_COUNT
};

static struct connection *groups[GROUP_COUNT];

static struct {
    char *socket;
    long long timeout_ms;
    bool may_start;
} settings = {.may_start = true};

// The daemon that the process found, to which its other connections and its forked children go too,
// whatever their limits have become. Otherwise a name would mean one tensor here and another there.
static struct {
    struct route route; // its `daemon` is 0 if there is none
    pid_t process;
    char *gpus; // $CUDA_VISIBLE_DEVICES at the time, or NULL
} found;

int signals_check(void *context, const axf_progress *Py_UNUSED(progress))
{
    struct connection *connection = context;
    // Only the main thread has handlers, and any other would be ended if it asked for the GIL
    // during exit.
    if (!connection->interrupted && gettid() == getpid()) {
        PyGILState_STATE state = PyGILState_Ensure();
        connection->interrupted = !PyErr_Occurred() && PyErr_CheckSignals() != 0;
        PyGILState_Release(state);
    }
    return connection->interrupted;
}

struct connection *connection_choose(enum reach reach, bool lasting)
{
    const enum group group = reach != REACH_PROCESS ? GROUP_DAEMON
                             : lasting              ? GROUP_LASTING
                                                    : GROUP_BRIEF;
    struct connection **link = &groups[group], *least_used = NULL;
    size_t count = 0;
    for (; *link; link = &(*link)->next, count++) {
        struct connection *connection = *link;
        if (reach == REACH_HOME ||
            (!connection->owner && (group != GROUP_LASTING || connection->kept_count == 0)))
            return connection;
        if (group == GROUP_DAEMON ? count == (size_t)gettid() % DAEMON_CONNECTIONS
                                  : !least_used || connection->kept_count < least_used->kept_count)
            least_used = connection;
    }
    if (group != GROUP_BRIEF &&
        count == (group == GROUP_DAEMON ? DAEMON_CONNECTIONS : LASTING_CONNECTIONS))
        return least_used;
    if (!(*link = calloc(1, sizeof **link)))
        return (struct connection *)PyErr_NoMemory();
    (*link)->reach = group != GROUP_DAEMON ? REACH_PROCESS : count == 0 ? REACH_HOME : REACH_DAEMON;
    pthread_mutex_init(&(*link)->lock, NULL);
    return *link;
}

static bool connection_try(struct connection *connection)
{
    if (pthread_mutex_trylock(&connection->lock) != 0)
        return false;
    connection->owner = PyThread_get_thread_ident();
    return true;
}

static bool connection_lock(struct connection *connection)
{
    if (connection_try(connection))
        return true;
    if (connection->owner == PyThread_get_thread_ident()) {
        PyErr_SetString(PyExc_RuntimeError, "axfold was called from within one of its own calls");
        return false;
    }
    for (;;) {
        struct timespec end;
        clock_gettime(CLOCK_REALTIME, &end);
        end.tv_sec += (end.tv_nsec + SIGNALS_INTERVAL_NS) / 1000000000;
        end.tv_nsec = (end.tv_nsec + SIGNALS_INTERVAL_NS) % 1000000000;
        PyThreadState *thread = PyEval_SaveThread();
        int failure = pthread_mutex_timedlock(&connection->lock, &end);
        PyEval_RestoreThread(thread);
        if (!failure)
            break;
        if (PyErr_CheckSignals() != 0)
            return false;
    }
    connection->owner = PyThread_get_thread_ident();
    return true;
}

void connection_give_back(struct connection *connection)
{
    while (connection->dropped) {
        struct kept *kept = connection->dropped;
        connection->dropped = kept->next;
        if (kept->generation >= connection->abandoned) {
            PyThreadState *thread = PyEval_SaveThread();
            kept->release(kept->object);
            PyEval_RestoreThread(thread);
        }
        free(kept);
    }
    connection->interrupted = false;
    connection->owner = 0;
    pthread_mutex_unlock(&connection->lock);
}

void connection_drop(struct connection *connection, struct kept *kept)
{
    connection->kept_count--;
    kept->next = connection->dropped;
    connection->dropped = kept;
    if (connection_try(connection))
        connection_give_back(connection);
}

static const char *socket_wanted(void)
{
    return settings.socket ? settings.socket : address_configured();
}

static bool texts_agree(const char *first, const char *second)
{
    return first && second ? strcmp(first, second) == 0 : first == second;
}

// It must be to the daemon that is wanted now.
bool connection_is_alive(const struct connection *connection)
{
    struct pollfd end = {.fd = axf_descriptor(connection->client), .events = POLLRDHUP};
    return texts_agree(socket_wanted(), connection->socket) && end.fd >= 0 &&
           (monotonic_ns() - connection->served_at < TRUSTED_NS || poll(&end, 1, 0) <= 0);
}

static void connection_close(struct connection *connection)
{
    axf_disconnect(connection->client);
    connection->client = NULL;
    connection->generation++;
}

static axf_status connection_open(struct connection *connection, uint64_t flags, const char *daemon)
{
    connection_close(connection);
    axf_connect_options options = {.size = sizeof options,
                                   .socket = connection->socket,
                                   .daemon = daemon,
                                   .timeout_ms = settings.timeout_ms,
                                   .flags = flags,
                                   .progress = signals_check,
                                   .progress_context = connection};
    axf_client *client;
    PyThreadState *thread = PyEval_SaveThread();
    axf_status status = axf_connect(&client, &options);
    PyEval_RestoreThread(thread);
    connection->client = client;
    return status;
}

static void found_keep(const axf_client *client)
{
    const char *gpus = getenv("CUDA_VISIBLE_DEVICES");
    free(found.gpus);
    found.gpus = gpus ? strdup(gpus) : NULL;
    found.route = route_of(client);
    found.process = getpid();
}

// A child that has been given other GPUs must not use its parent's.
static bool found_reach(struct connection *connection)
{
    const struct route route = found.route;
    if (!route.daemon ||
        (found.process != getpid() && !texts_agree(found.gpus, getenv("CUDA_VISIBLE_DEVICES"))) ||
        connection_open(connection, AXF_CONNECT_LAZY, NULL) != AXF_OK)
        return false;
    axf_client *client = connection->client;
    PyThreadState *thread = PyEval_SaveThread();
    const bool reached =
        call_end(client, call_begin(client, NULL) && route_follow(client, &route)) == AXF_OK;
    PyEval_RestoreThread(thread);
    found.process = reached ? getpid() : found.process;
    return reached;
}

static bool connection_connect(struct connection *connection)
{
    const char *wanted = socket_wanted();
    free(connection->socket);
    connection->socket = wanted ? strdup(wanted) : NULL;
    if (wanted && !connection->socket)
        return PyErr_NoMemory();
    const bool finds = !wanted && connection->reach != REACH_PROCESS;
    if (finds && found_reach(connection))
        return true;
    axf_status status =
        connection->interrupted
            ? AXF_ERROR_CANCELLED
            : connection_open(connection, connection->reach == REACH_PROCESS ? AXF_CONNECT_LAZY : 0,
                              NULL);
    if (status == AXF_ERROR_NO_DAEMON && settings.may_start && !connection->socket &&
        !connection->interrupted) {
        PyObject *program = package_call("axfold._connection", "daemon_find", "()");
        if (!program)
            return false;
        status = connection_open(connection, AXF_CONNECT_START,
                                 program == Py_None ? NULL : PyBytes_AsString(program));
        Py_DECREF(program);
    }
    if (status != AXF_OK && !connection->interrupted)
        status_raise(status == AXF_ERROR_NOT_FOUND ? AXF_ERROR_NO_DAEMON : status,
                     axf_message(connection->client));
    if (status != AXF_OK)
        connection_close(connection);
    else if (finds)
        found_keep(connection->client);
    const char *warning = axf_daemon_warning(connection->client);
    return status == AXF_OK && (!warning || PyErr_WarnEx(PyExc_RuntimeWarning, warning, 1) == 0);
}

bool connection_take(struct connection *connection)
{
    if (!connection_lock(connection))
        return false;
    bool works = connection->reach == REACH_PROCESS ? connection->client != NULL
                                                    : connection_is_alive(connection);
    if ((!works && !connection_connect(connection)) || !connection->client) {
        connection_give_back(connection);
        return false;
    }
    connection->client->timeout_ms = settings.timeout_ms;
    return true;
}

// ---- The module's functions ---------------------------------------------------------------------

static PyObject *configure(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *socket;
    Py_ssize_t length;
    int may_start;
    if (!PyArg_ParseTuple(arguments, "z#p", &socket, &length, &may_start))
        return NULL;
    char *copy = socket ? strdup(socket) : NULL;
    if (socket && !copy)
        return PyErr_NoMemory();
    free(settings.socket);
    settings.socket = copy;
    settings.may_start = may_start;
    found.route.daemon = 0;
    for (struct connection *next = groups[GROUP_DAEMON]; next; next = next->next) {
        if (!connection_lock(next))
            return NULL;
        connection_close(next);
        connection_give_back(next);
    }
    Py_RETURN_NONE;
}

static PyObject *timeout_set(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return PyArg_ParseTuple(arguments, "L", &settings.timeout_ms) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *home_connect(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    struct connection *home = connection_choose(REACH_HOME, false);
    if (!home || !connection_take(home))
        return NULL;
    connection_give_back(home);
    Py_RETURN_NONE;
}

// In a new child, whose other threads are gone, perhaps from within the library.
static PyObject *forget_parent(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    for (enum group group = 0; group < GROUP_COUNT; group++) {
        for (struct connection *next = groups[group]; next; next = next->next) {
            pthread_mutex_init(&next->lock, NULL);
            if (next->owner) {
                next->client = NULL;
                next->abandoned = next->generation + 1;
                next->owner = 0;
            }
            connection_close(next);
        }
    }
    Py_RETURN_NONE;
}

PyMethodDef connection_methods[] = {{"configure", configure, METH_VARARGS, NULL},
                                    {"timeout_set", timeout_set, METH_VARARGS, NULL},
                                    {"connect", home_connect, METH_NOARGS, NULL},
                                    {"forget_parent", forget_parent, METH_NOARGS, NULL},
                                    {0}};
