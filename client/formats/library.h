// Libraries that load when a file first needs them. Linking them would slow every command down by
// more than a small reduction takes. libraries.cmake lists them, and gives their names.
#pragma once

#include "client/common/failure.h"
#include "client/formats/library_names.h"

struct library {
    const char *soname, *package;
    const char *const *symbols; // which end with a NULL
    void *table;                // a pointer for each
    _Atomic bool loaded;
};

// Any thread may call it.
bool library_load(struct library *library, struct failure *failure);

// A header may have made a symbol's name a macro for that of one version.
#define SYMBOL_POINTER(symbol) __typeof__(symbol) *symbol; // NOLINT(bugprone-macro-parentheses)
#define SYMBOL_QUOTE(symbol) #symbol
#define SYMBOL_NAME(symbol) SYMBOL_QUOTE(symbol),

// Defines the structure `table`, which has a pointer to each of LIST's symbols under its own name
// once table_library has been loaded. A table that several files share is declared in their header.
#define LIBRARY_TABLE(table, LIST) \
    struct table##_symbols {       \
        LIST(SYMBOL_POINTER)       \
    }
#define LIBRARY_DEFINE(table, NAME, LIST)                                                      \
    struct table##_symbols table;                                                              \
    struct library table##_library = {SONAME_OF_##NAME, PACKAGE_OF_##NAME,                     \
                                      (const char *const[]){LIST(SYMBOL_NAME) NULL}, &(table), \
                                      false}
#define LIBRARY(table, NAME, LIST) \
    LIBRARY_TABLE(table, LIST);    \
    LIBRARY_DEFINE(table, NAME, LIST)
