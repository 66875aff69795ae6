/* What async-profiler's profiler.sh took and asprof no longer does. */
#pragma once

/* Rewrites the words in place to today's, with a warning for each that has no effect. Gives their number. */
int old_flags_translate(int argc, char **argv);
