/* Paths in folders that somebody else may be changing. All leave errno when they fail. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* A process that must not decide where an output goes. */
struct rival {
    uid_t user;
    bool passes_for_us; /* as a container's root: its links cannot be told from the administrator's */
};

/* As realpath, but the last name need not exist. Fails with EMLINK at a link that `rival` may have made. */
char *path_resolve(const char *path, const struct rival *rival);
/* Opens the folder of a resolved path, as O_PATH, and fails if a link has come into that path since. */
int path_open_folder(const char *path);
/* Makes each folder that is missing before the last slash. */
bool path_make_folders(const char *path, mode_t mode);
/* What follows the last slash, which there must be. */
const char *path_last_name(const char *path);
