// libtiff, over a descriptor that several handles may share.
#pragma once

#include "client/formats/library.h"

#include <tiffio.h>

// clang-format off
#define TIFF_SYMBOLS(X) \
    X(TIFFCleanup) X(TIFFClientOpen) X(TIFFClientdata) X(TIFFCurrentDirOffset) \
    X(TIFFFieldPassCount) X(TIFFFindField) X(TIFFGetField) X(TIFFGetFieldDefaulted) \
    X(TIFFGetStrileByteCountWithErr) X(TIFFGetStrileOffset) X(TIFFIsBigEndian) \
    X(TIFFIsCODECConfigured) X(TIFFIsTiled) X(TIFFLastDirectory) X(TIFFNumberOfStrips) \
    X(TIFFReadDirectory) X(TIFFReadEncodedStrip) X(TIFFReadEncodedTile) X(TIFFSetErrorHandler) \
    X(TIFFSetField) X(TIFFSetSubDirectory) X(TIFFSetWarningHandler) X(TIFFWriteDirectory) \
    X(TIFFWriteRawStrip)
// clang-format on

LIBRARY_TABLE(libtiff, TIFF_SYMBOLS);
extern struct libtiff_symbols libtiff;

// The file begins at `start`. `mode` is libtiff's. NULL for a failure.
TIFF *tiff_open(int descriptor, int64_t start, const char *mode, struct failure *failure);
// What the library appends next goes there, or with 0 to the file's end again.
void tiff_append_at(TIFF *tiff, int64_t place);
// Takes a TIFF, or NULL.
void tiff_close(void *tiff);
// After a call that failed: `what`, and the last reason that the library gave this thread.
bool tiff_fail(struct failure *failure, const char *what);
