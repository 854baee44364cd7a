// The classes of values. They are macros because the preprocessor chooses by them.
#pragma once

#define CLASS_NARROW 1 // floats of 8 and 16 bits, as f32
#define CLASS_F32 2
#define CLASS_F64 3
#define CLASS_SMALL 4 // bool and integers of 8 and 16 bits, as i32
#define CLASS_I64 5   // i32, u32 and i64
#define CLASS_U64 6
#define CLASS_END 7

#define CLASS_OF(kind, size)                                                  \
    ((kind) == KIND_FLOAT                     ? ((size) <= 2   ? CLASS_NARROW \
                                                 : (size) == 4 ? CLASS_F32    \
                                                               : CLASS_F64)   \
     : (size) <= 2                            ? CLASS_SMALL                   \
     : (size) == 8 && (kind) == KIND_UNSIGNED ? CLASS_U64                     \
                                              : CLASS_I64)
