#include "cli/attach/perfdata.h"

#include "base/io.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PERFDATA_MAX = 2 << 20, /* the most that -XX:PerfDataMemorySize allows */
    PERFDATA_VERSION = 2,
};

/* Both are in the machine's byte order. */
struct prologue {
    uint8_t magic[4], byte_order, major, minor, accessible;
    uint32_t used, overflow, modified[2], first_entry, entries;
};

/* Offsets count from the entry. */
struct entry {
    uint32_t size, name, vector_length;
    uint8_t type, flags, unit, variability;
    uint32_t value;
};

void perfdata_read(const struct process *process, const struct process_maps *maps, struct buffer *data)
{
    data->size = 0;
    /* O_PATH first, since merely opening a device or a pipe can do something. */
    int handle = *maps->perfdata ? process_open_path(process, maps->perfdata, O_PATH) : -1;
    if (handle < 0)
        return;
    struct stat status;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
    bool own = !fstat(handle, &status) && S_ISREG(status.st_mode) && status.st_uid == process->uid;
    if (!own || !read_file(path, data, PERFDATA_MAX))
        data->size = 0;
    close(handle);
}

/* Gives the bytes from the counter's value to the end of its entry, or NULL. */
static const uint8_t *find(const struct buffer *data, const char *name, int type, size_t *size)
{
    struct prologue prologue;
    struct entry entry;
    if (data->size < sizeof prologue)
        return NULL;
    memcpy(&prologue, data->data, sizeof prologue);
    if (memcmp(prologue.magic, "\xca\xfe\xc0\xc0", 4) != 0 || prologue.major != PERFDATA_VERSION)
        return NULL;
    size_t name_size = strlen(name) + 1;
    for (size_t at = prologue.first_entry; at + sizeof entry <= data->size; at += entry.size) {
        const uint8_t *start = data->data + at;
        memcpy(&entry, start, sizeof entry);
        if (entry.size < sizeof entry || entry.size > data->size - at || entry.value > entry.size)
            return NULL;
        if (entry.type == type && entry.name + name_size <= entry.size &&
            !memcmp(start + entry.name, name, name_size)) {
            *size = entry.size - entry.value;
            return start + entry.value;
        }
    }
    return NULL;
}

const char *perfdata_text(const struct buffer *data, const char *name)
{
    size_t size;
    const uint8_t *value = find(data, name, 'B', &size);
    return value && memchr(value, 0, size) ? (const char *)value : "";
}

bool perfdata_number(const struct buffer *data, const char *name, int64_t *number)
{
    size_t size;
    const uint8_t *value = find(data, name, 'J', &size);
    if (!value || size < sizeof *number)
        return false;
    memcpy(number, value, sizeof *number);
    return true;
}
