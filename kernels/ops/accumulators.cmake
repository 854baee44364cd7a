# Lists the accumulators, from the line with which each one's file ends (see batch.h).
#
# accumulator_list.h has ACCUMULATOR_LIST(X) and PAIR_ACCUMULATOR_LIST(X), with X(name, words), and
# each one's INDEX_WORD_name. all.h includes them all, for the class of values that its includer chose.
file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_LIST_DIR}/*.h)
set(entries "")
foreach(header ${headers})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${header})
  file(STRINGS ${PROJECT_SOURCE_DIR}/${header} lines REGEX "^(PAIR_)?ACCUMULATOR\\(")
  list(TRANSFORM lines REPLACE "^(.*)\\((.*)\\)$" "\\2, \\1, ${header}")
  list(APPEND entries ${lines})
endforeach()
list(SORT entries COMPARE NATURAL)

foreach(entry ${entries})
  string(REPLACE ", " ";" fields ${entry})
  list(POP_FRONT fields number name words index_word kind header)
  string(APPEND ${kind}_LIST " X(${name}, ${words})")
  string(APPEND ${kind}_INCLUDES "#include \"${header}\"\n")
  string(APPEND INDEX_WORDS "#define INDEX_WORD_${name} ${index_word}\n")
endforeach()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/kernels/ops/accumulator_list.h CONTENT [[
#pragma once
#define ACCUMULATOR_LIST(X)${ACCUMULATOR_LIST}
#define PAIR_ACCUMULATOR_LIST(X)${PAIR_ACCUMULATOR_LIST}
${INDEX_WORDS}]])
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/kernels/ops/all.h CONTENT [[
#pragma once
${ACCUMULATOR_INCLUDES}#if VALUE_CLASS == CLASS_F64
${PAIR_ACCUMULATOR_INCLUDES}#define CLASS_ACCUMULATOR_LIST(X) ACCUMULATOR_LIST(X) PAIR_ACCUMULATOR_LIST(X)
#else
#define CLASS_ACCUMULATOR_LIST ACCUMULATOR_LIST
#endif
]])
