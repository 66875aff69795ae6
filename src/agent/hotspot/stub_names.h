/* Names of the routines inside the JVM's blobs of stubs, as jlong_disjoint_arraycopy. Only JVMTI tells them.
 */
#pragma once

#include "agent/hotspot/jvm.h"

enum {
    STUB_NAME_SIZE = 52
};

/* From a Java thread. Learns the stubs that exist, and from then on each new one. Later calls do nothing. */
void stub_names_collect(struct jvm *jvm);
/* False if the pc is in no known routine. */
bool stub_names_find(uintptr_t pc, char name[STUB_NAME_SIZE]);
