/* A thread that is stuck has set its labels long before anyone came to look. Between sessions the jar only
 * remembers them, in a thread-local. */
#pragma once

#include "agent/hotspot/jvm.h"

/* As a session begins, has this copy of the jar put every thread's labels on its board. It needs a local
 * frame, and leaves no exception. False if some virtual threads were not reached. */
bool earlier_labels_show(const struct jvm *jvm, JNIEnv *env, jclass bridge);
