// The element types. Their numbers are part of the wire protocol and never change.
#pragma once

#include <stdbool.h>

enum dtype_kind {
    KIND_BOOL,
    KIND_SIGNED,
    KIND_UNSIGNED,
    KIND_FLOAT
};

// X(constant, number, name, long name, bytes, kind)
#define DTYPE_LIST(X)                                  \
    X(BOOL, 1, "bool", "bool", 1, BOOL)                \
    X(I8, 2, "i8", "int8", 1, SIGNED)                  \
    X(I16, 3, "i16", "int16", 2, SIGNED)               \
    X(I32, 4, "i32", "int32", 4, SIGNED)               \
    X(I64, 5, "i64", "int64", 8, SIGNED)               \
    X(U8, 6, "u8", "uint8", 1, UNSIGNED)               \
    X(U16, 7, "u16", "uint16", 2, UNSIGNED)            \
    X(U32, 8, "u32", "uint32", 4, UNSIGNED)            \
    X(U64, 9, "u64", "uint64", 8, UNSIGNED)            \
    X(F16, 10, "f16", "float16", 2, FLOAT)             \
    X(BF16, 11, "bf16", "bfloat16", 2, FLOAT)          \
    X(F32, 12, "f32", "float32", 4, FLOAT)             \
    X(F64, 13, "f64", "float64", 8, FLOAT)             \
    X(F8E4M3, 14, "f8e4m3", "float8_e4m3fn", 1, FLOAT) \
    X(F8E5M2, 15, "f8e5m2", "float8_e5m2", 1, FLOAT)

enum dtype {
    DTYPE_NONE,
#define X(constant, number, name, long_name, size, kind) DTYPE_##constant = (number),
    DTYPE_LIST(X)
#undef X
    DTYPE_END
};

// The functions below this one take valid dtypes only.
bool dtype_is_valid(long long number);
const char *dtype_name(enum dtype dtype);
const char *dtype_long_name(enum dtype dtype);
int dtype_size(enum dtype dtype);
enum dtype_kind dtype_kind(enum dtype dtype);

// Takes a short or a long name. Returns DTYPE_NONE for any other text.
enum dtype dtype_from_name(const char *name);
// Returns DTYPE_NONE where there is none. Of the floats of one size, IEEE's is chosen.
enum dtype dtype_from_kind(enum dtype_kind kind, int size);
