#pragma once

/* Under LD_PRELOAD, the java launcher is given -agentpath with this for its options. */
#define PRELOADED_OPTION "preloaded"

/* What that stands for: the command of this process, or "" if it is not to be profiled. */
const char *preloaded_command(void);
