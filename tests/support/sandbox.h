// A test's own folder and programs. The folder becomes the working directory, and every variable
// through which a program finds a daemon points into it, so that no test meets a real one.
//
//   TestSuite(name, .init = sandbox_open, .fini = sandbox_close, .timeout = 120);
#pragma once

#include "client/include/axfold.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

// Sets AXFOLD_SOCKET, AXFOLD_SYSTEM_SOCKET, XDG_RUNTIME_DIR, HOME and TMPDIR. Starts nothing.
void sandbox_open(void);
// Stops the daemon of daemon_start, and removes the folder.
void sandbox_close(void);
// The folder's absolute path.
const char *sandbox_folder(void);

void file_write(const char *path, const void *bytes, size_t size);
// The whole file and a closing zero, for the caller to free. `size` may be NULL.
char *file_read(size_t *size, const char *path);

// Gives LeakSanitizer these lines of suppressions, in the programs that the test starts.
void leaks_allow(const char *lines);

// A list of arguments, the program first.
#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

// Starts a program that lies beside this one or on $PATH. Its output and errors go to the files
// named, or to the test's where they are NULL. It is killed if the test ends first.
pid_t program_start(const char *const *arguments, const char *output, const char *errors);
// The exit status, or 128 plus the signal.
int program_wait(pid_t program);

// The texts stay valid until the next program_run.
struct finished {
    int status;
    const char *output;
    const char *errors;
};

struct finished program_run(const char *const *arguments);

// Starts axfoldd on $AXFOLD_SOCKET with one device ("cpu" or "cuda"), and waits until it answers.
// A daemon with a GPU has the CPU too. Without a GPU the test is skipped: see device_missing.
pid_t daemon_start(const char *device);

// Any member may be left out.
struct daemon_options {
    const char *device;  // "cpu" by default
    const char *option;  // one more argument
    const char *config;  // the text of "axfoldd.conf", which it is given with --config
    const char *program; // in axfoldd's place; it lies beside this one
    uid_t user;          // who runs it and gets the folder; the test is skipped unless root runs it
};

pid_t daemon_start_with(const struct daemon_options *options);
// Rewrites "axfoldd.conf", sends SIGHUP, and returns whether the daemon took the new text.
bool daemon_reload(const char *config);
// What it has logged. The text lasts until the next call, or the next program_run.
const char *daemon_log(void);
// Waits until its log holds `text`.
void log_await(const char *text);
// Waits for it to end, in any way, and returns as program_wait does.
int daemon_wait(void);
// Fails the test unless the daemon exits cleanly: with `terminate` on SIGTERM, else by itself.
void daemon_finish(bool terminate);
// Connects to $AXFOLD_SOCKET through the library, and leaves again.
axf_status connection_try(void);
// A raw connection to $AXFOLD_SOCKET, or -1.
int daemon_dial(void);
