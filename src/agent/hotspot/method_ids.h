/* What AsyncGetCallTrace needs: an id for every method, made in advance, and JVMTI to name one. */
#pragma once

#include "agent/hotspot/jvm.h"
#include "base/buffer.h"

/* From a Java thread. Makes ids for the classes that are loaded, and for each new one until turned off. */
bool method_ids_start(struct jvm *jvm);
void method_ids_stop(struct jvm *jvm);

/* From an attached thread. Appends the holder's name, the name and the descriptor, each with a terminator.
 * False if the class has been unloaded. */
bool method_id_describe(const struct jvm *jvm, jmethodID method, struct buffer *names, uint16_t *modifiers);
/* 0 if it is not known. */
uint32_t method_id_line(const struct jvm *jvm, jmethodID method, uint32_t bci);
