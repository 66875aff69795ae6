/* HotSpot's own description of its data structures, which it exports for debuggers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct vm_table {
    const char *entries;
    uint64_t stride, name, member, value; /* the last three are offsets in an entry */
};

struct vmstructs {
    struct vm_table fields, types, constants;
    uint64_t field_is_static, field_address;
    const char *hidden;
};

/* `jvm` is libjvm's handle. Entries named in `hidden`, a comma-separated list or NULL, are taken as absent.
 * After a failure, every entry is absent. */
bool vmstructs_open(struct vmstructs *tables, void *jvm, const char *hidden);

/* `entry` is "Type::field" for a field's offset or a static field's address, "sizeof Type", or "const NAME".
 */
bool vmstructs_find(const struct vmstructs *tables, const char *entry, intptr_t *value);
