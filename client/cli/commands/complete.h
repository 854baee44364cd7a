// `axfold __complete WORD...`, which the scripts in completion/ ask, so that they know nothing of
// commands and options themselves.
#pragma once

// The words are those after "axfold" up to the cursor; the last is unfinished, and may be empty.
// Prints the line "files" to leave it to the shell, or else "words" and a line for each word that
// could replace the last, with a tab and a description if it has one.
void completions_print(int count, char **words);
