/* From the word that the user gave to a process. */
#pragma once

#include "cli/attach/process.h"

/* `word` is a pid, a main class or jar as jps shows it, or "jps" for the only JVM. Call process_close
 * whatever the result. */
bool target_find(struct process *process, const char *word, struct error *error);
/* The name under which jps shows a JVM whose sun.rt.javaCommand is `command`, cut to fit. */
void target_short_name(const char *command, char *into, size_t size);
/* Whether `word` names the program of a JVM whose sun.rt.javaCommand is `command`. */
bool target_matches(const char *command, const char *word);
