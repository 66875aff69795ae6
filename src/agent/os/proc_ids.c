#include "agent/os/proc_ids.h"

#include "base/io.h"
#include "base/map.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    STATUS_MAX = 1 << 20,
    MOST_REMEMBERED = 1 << 16, /* each listing brings back those that still run */
};

static bool is_outer;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map listed_ids;

/* The line NSpid has an id for each namespace from that of /proc inwards. Gives the last, or 0. */
static int innermost(const char *path, int *count)
{
    struct buffer status = {0};
    char *at = read_file(path, &status, STATUS_MAX) ? strstr(buffer_text(&status), "\nNSpid:") : NULL;
    int id = 0;
    *count = 0;
    for (at = at ? at + strlen("\nNSpid:") : NULL; at && *at == '\t'; ++*count)
        id = (int)strtol(at + 1, &at, 10);
    buffer_free(&status);
    return id;
}

static void look(void)
{
    int count;
    innermost("/proc/self/status", &count);
    is_outer = count > 1;
}

static bool differ(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, look);
    return is_outer;
}

int proc_ids_from_listed(int listed)
{
    if (!differ() || listed <= 0)
        return listed;
    char path[48];
    snprintf(path, sizeof path, "/proc/self/task/%d/status", listed);
    int count, tid = innermost(path, &count);
    pthread_mutex_lock(&lock);
    if (listed_ids.count > MOST_REMEMBERED)
        map_free(&listed_ids);
    map_put(&listed_ids, (uint64_t)tid, (uint64_t)listed);
    pthread_mutex_unlock(&lock);
    return tid;
}

int proc_ids_to_listed(int tid)
{
    if (!differ())
        return tid;
    pthread_mutex_lock(&lock);
    int listed = (int)map_get(&listed_ids, (uint64_t)tid);
    pthread_mutex_unlock(&lock);
    return listed;
}
