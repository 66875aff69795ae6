/* A class of ours that rewritten classes call, whichever loader they have. */
#pragma once

#include "agent/hotspot/jvm.h"
#include "base/buffer.h"

/* Zero is one that is not defined yet. Once it is, it never changes and is never freed. */
struct hook_class {
    jvmtiEnv
        *jvmti; /* its own: one that has ever listened to class files cannot gain the power to retransform */
    char name[32]; /* as java/kiln/Hook0 */
    jclass class, class_class, system;
    jmethodID for_name, get_security_manager; /* the latter may be NULL */
    jstring dotted_name;
};

struct hook_recipe {
    const char *stem; /* of its name */
    void (*write)(struct buffer *out, const char *name);
    JNINativeMethod natives[2];
    jvmtiEventClassFileLoadHook on_class_file;
};

/* On a Java thread, within a local frame of HOOK_LOCAL_REFERENCES. Later calls do nothing. */
bool hook_class_define(struct hook_class *hook, const struct jvm *jvm, JNIEnv *env,
                       const struct hook_recipe *recipe, struct error *error);
enum {
    HOOK_LOCAL_REFERENCES = 32
};

/* Turns the recipe's `on_class_file` on or off. */
bool hook_class_listen(const struct hook_class *hook, bool on);
/* Why a class of this loader must not call the hook, or NULL. It runs the loader's code. */
const char *hook_class_refusal(const struct hook_class *hook, JNIEnv *env, jobject loader);
