#include "agent/hotspot/stub_names.h"

#include "agent/walk/code_cache.h"
#include "base/buffer.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_STUBS = 8192
};

struct stub {
    uintptr_t begin;
    uint32_t size;
    char name[STUB_NAME_SIZE];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer stubs;
static const struct layout *layout;

/* A blob of its own carries its name, and may be freed. Blobs that hold many routines never are. */
static bool is_own_blob(uintptr_t address, const char *name)
{
    uintptr_t blob = blob_find(layout, address);
    const char *blob_name = blob ? (const char *)peek64(blob + layout->blob.name) : NULL;
    return blob_name && !strncmp(name, blob_name, strlen(blob_name));
}

static void JNICALL on_code(jvmtiEnv *jvmti, const char *name, const void *address, jint size)
{
    (void)jvmti;
    struct stub stub = {.begin = (uintptr_t)address, .size = (uint32_t)size};
    if (in_interpreter(layout, stub.begin) || is_own_blob(stub.begin, name))
        return;
    snprintf(stub.name, sizeof stub.name, "%s", name);
    pthread_mutex_lock(&lock);
    if (stubs.size < MOST_STUBS * sizeof stub)
        buffer_append(&stubs, &stub, sizeof stub);
    pthread_mutex_unlock(&lock);
}

void stub_names_collect(struct jvm *jvm)
{
    if (layout)
        return;
    layout = &jvm->layout;
    jvm->callbacks.DynamicCodeGenerated = on_code;
    if (jvm_listen(jvm, JVMTI_EVENT_DYNAMIC_CODE_GENERATED, true))
        (*jvm->jvmti)->GenerateEvents(jvm->jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
}

bool stub_names_find(uintptr_t pc, char name[STUB_NAME_SIZE])
{
    pthread_mutex_lock(&lock);
    const struct stub *all = (const struct stub *)stubs.data, *best = NULL;
    for (size_t i = 0; i < stubs.size / sizeof *all; i++)
        if (pc - all[i].begin < all[i].size && (!best || all[i].size <= best->size))
            best = &all[i];
    if (best)
        memcpy(name, best->name, STUB_NAME_SIZE);
    pthread_mutex_unlock(&lock);
    return best;
}
