/* A process may have a pid namespace of its own and still see the /proc of an outer one, as after
 * `unshare --pid` alone. That lists its threads under ids which its system calls do not know. Elsewhere both
 * functions give the id back. Any thread may call them. */
#pragma once

/* The thread that /proc/self/task lists so, or 0 if it has ended. */
int proc_ids_from_listed(int listed);
/* The reverse, for a thread that has been through the above; otherwise 0. */
int proc_ids_to_listed(int tid);
