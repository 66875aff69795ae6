/* The subcommands of kiln-fleet. argv[0] is each one's name. */
#pragma once

int store_main(int argc, char **argv);
int query_main(int argc, char **argv);
int push_main(int argc, char **argv);
/* What kiln runs beside a session that has --store or --push. */
int ship_main(int argc, char **argv);
