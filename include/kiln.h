/* kiln's C interface, for a native program or for JNI code. Link with -lkiln, or find the functions in
 * libkiln.so with dlopen and dlsym. Any thread may call them, but no signal handler. */
#ifndef KILN_H
#define KILN_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KILN_EXPORT __attribute__((visibility("default")))

/* The results of kiln_execute, which are the command's exit codes. */
enum {
    KILN_OK = 0,
    KILN_BAD_OUTPUT = 1,   /* a file could not be written */
    KILN_BAD_OPTION = 100, /* the command was not understood */
    KILN_FAILED = 200      /* it could not be carried out, as a second start cannot */
};

/* Takes `size` bytes, which may be binary and hold only during the call. */
typedef void (*kiln_writer_t)(void *context, const char *data, size_t size);

/* Carries out an agent string, such as "start,event=cpu" or "stop,file=profile.html". Before it returns,
 * `writer` gets whatever has no file to go to: a status, or the profile of "dump" or "stop,collapsed". After
 * a failure `error` holds one line, cut to `error_size`. `writer` and `error` may be NULL. */
KILN_EXPORT int kiln_execute(const char *command, kiln_writer_t writer, void *context, char *error,
                             size_t error_size);
typedef int (*kiln_execute_t)(const char *command, kiln_writer_t writer, void *context, char *error,
                              size_t error_size);

/* As "0.1.0". */
KILN_EXPORT const char *kiln_version(void);
typedef const char *(*kiln_version_t)(void);

/* The same for programs that were written for async-profiler. */

typedef const char *asprof_error_t; /* NULL for success; never to be freed */
typedef void (*asprof_writer_t)(const char *data, size_t size);

/* kiln needs no preparation, so this does nothing. */
KILN_EXPORT void asprof_init(void);
typedef void (*asprof_init_t)(void);

KILN_EXPORT asprof_error_t asprof_execute(const char *command, asprof_writer_t writer);
typedef asprof_error_t (*asprof_execute_t)(const char *command, asprof_writer_t writer);

/* The error's line, or NULL for success. */
KILN_EXPORT const char *asprof_error_str(asprof_error_t error);
typedef const char *(*asprof_error_str_t)(asprof_error_t error);

#ifdef __cplusplus
}
#endif

#endif
