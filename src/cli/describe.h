/* The commands by which kiln describes itself to a shell and to man. */
#pragma once

int completion_main(int argc, char **argv);
int manual_main(int argc, char **argv);
