/* kiln doctor: what will work here, and how to fix what will not. */
#pragma once

int doctor_main(int argc, char **argv);
