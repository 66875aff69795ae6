/* From a native function's name to its address. One thread at a time, as `symbols` and `libraries` are. */
#pragma once

#include "agent/native/symbols.h"
#include "base/error.h"

enum {
    MOST_MATCHES = 16
};

/* Overloads share a name, and a pattern may match several functions. */
struct matches {
    const struct library *library;
    uintptr_t addresses[MOST_MATCHES]; /* distinct, and at least one */
    size_t count;
};

/* `name` is plain (malloc), mangled, or demangled without parameters (SafepointSynchronize::begin); a
 * trailing * stands for any rest. An exported name means what the loader would bind it to. For any other,
 * libjvm is searched first, then the other libraries up to the first that has a match. */
bool lookup_function(struct symbols *symbols, struct libraries *libraries, const char *name,
                     struct matches *matches, struct error *error);
/* The same in libjvm alone. */
bool lookup_jvm_function(struct symbols *symbols, struct libraries *libraries, const char *name,
                         struct matches *matches, struct error *error);
