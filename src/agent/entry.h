/* What the library's ways in share. */
#pragma once

#include "agent/hotspot/jvm.h"

/* From a Java thread of a running JVM. A session then ends in good order when the JVM does. */
struct jvm *entry_join(JavaVM *vm, struct error *error);
