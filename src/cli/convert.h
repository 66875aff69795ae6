/* kiln convert: from any profile to any format. */
#pragma once

/* argv[0] is skipped. Both give the exit status. */
int convert_main(int argc, char **argv);
/* The same with the habits of async-profiler's jfrconv. */
int jfrconv_main(int argc, char **argv);
