/* Binds a native method of the JDK's own classes to another function. */
#pragma once

#include "agent/hotspot/jvm.h"

/* What it is bound to now; 0 where the JVM's layout does not say. This needs no symbols. */
uintptr_t native_bound(const struct layout *layout, jmethodID method);
/* On one Java thread at a time. */
bool native_bind(JNIEnv *env, jclass class, const JNINativeMethod *method);
