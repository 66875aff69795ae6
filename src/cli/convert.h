/* kiln convert: from recordings to any format. */
#pragma once

/* argv[0] is "convert". Gives the exit status. */
int convert_main(int argc, char **argv);
