#include "agent/sources/trace/classes.h"

#include "agent/os/gate.h"
#include "agent/sources/hook_classes.h"
#include "base/clock.h"

#include <stdio.h>
#include <string.h>

enum {
    LOADING_MS = 100
};

static struct hook_class hook;
static struct {
    _Atomic uint16_t token;
    _Atomic uint64_t loaded_ns; /* when a class was last rewritten on its way in */
} shared;

static struct gate gate; /* to the struct trace_rules */

static bool rewrite(const char *name, const uint8_t *bytes, size_t size, struct buffer *out)
{
    struct trace_rules *rules = gate_enter(&gate);
    if (!rules)
        return false;
    struct rewrite_plan plan = {hook.name, shared.token, rules, trace_rules_choose, trace_rules_report};
    const char *cause = NULL;
    bool changed = trace_rules_want_class(rules, name) && class_rewrite(bytes, size, &plan, out, &cause);
    if (cause)
        trace_rules_refuse_class(rules, name, cause);
    gate_leave(&gate);
    return changed;
}

/* NULL if the class is to stay as it is. The loader's code runs outside the gate. */
static unsigned char *hand_over(JNIEnv *env, jobject loader, const char *name, const struct buffer *class)
{
    unsigned char *copy = NULL;
    const char *refusal = hook_class_refusal(&hook, env, loader);
    if (!refusal && (*hook.jvmti)->Allocate(hook.jvmti, (jlong) class->size, &copy) != JVMTI_ERROR_NONE)
        refusal = "memory ran out";
    struct trace_rules *rules = gate_enter(&gate);
    if (rules) {
        if (refusal)
            trace_rules_refuse_class(rules, name, refusal);
        shared.loaded_ns = monotonic_ns();
        gate_leave(&gate);
    }
    if (refusal)
        return NULL;
    if (rules)
        return memcpy(copy, class->data, class->size);
    (*hook.jvmti)->Deallocate(hook.jvmti, copy);
    return NULL;
}

static void JNICALL on_class_file(jvmtiEnv *jvmti, JNIEnv *env, jclass redefined, jobject loader,
                                  const char *name, jobject domain, jint size, const unsigned char *bytes,
                                  jint *new_size, unsigned char **new_bytes)
{
    (void)jvmti, (void)redefined, (void)domain;
    struct buffer own_name = {0}, class = {0};
    if (!name && class_read_name(bytes, (size_t)size, &own_name))
        name = buffer_text(&own_name);
    unsigned char *copy =
        name && rewrite(name, bytes, (size_t)size, &class) ? hand_over(env, loader, name, &class) : NULL;
    if (copy) {
        *new_bytes = copy;
        *new_size = (jint) class.size;
    }
    buffer_free(&own_name);
    buffer_free(&class);
}

/* As java/lang/String, within `*signature`, which is to be freed. NULL for an array or a primitive. */
static const char *name_of(jclass class, char **signature)
{
    *signature = NULL;
    if ((*hook.jvmti)->GetClassSignature(hook.jvmti, class, signature, NULL) || **signature != 'L')
        return NULL;
    (*signature)[strlen(*signature) - 1] = 0;
    return *signature + 1;
}

/* A class that is not linked yet does not tell, and may have one. */
static bool has_chosen_method(const struct jvm *jvm, struct trace_rules *rules, jclass class,
                              const char *holder)
{
    jvmtiEnv *jvmti = hook.jvmti;
    jint count, access;
    jmethodID *methods;
    if ((*jvmti)->GetClassMethods(jvmti, class, &count, &methods))
        return true;
    bool chosen = false;
    for (jint i = 0; i < count; i++) {
        char *name, *descriptor;
        if ((*jvmti)->GetMethodModifiers(jvmti, methods[i], &access) ||
            (*jvmti)->GetMethodName(jvmti, methods[i], &name, &descriptor, NULL))
            continue;
        struct probe probe =
            trace_rules_choose(rules, &(struct method_name){holder, name, descriptor, (uint16_t)access});
        chosen |= probe.counts || probe.times;
        jvm_free(jvm, name);
        jvm_free(jvm, descriptor);
    }
    jvm_free(jvm, (void *)methods);
    return chosen;
}

static bool is_wanted(const struct jvm *jvm, struct trace_rules *rules, jclass class)
{
    char *signature;
    const char *name = name_of(class, &signature);
    jboolean modifiable = JNI_FALSE;
    bool wanted = name && !(*hook.jvmti)->IsModifiableClass(hook.jvmti, class, &modifiable) && modifiable &&
                  trace_rules_want_class(rules, name) && has_chosen_method(jvm, rules, class, name);
    jvm_free(jvm, signature);
    return wanted;
}

static void note_failure(const struct jvm *jvm, struct trace_rules *rules, jclass class, jvmtiError failure)
{
    char *signature, refusal[64];
    const char *name = name_of(class, &signature);
    snprintf(refusal, sizeof refusal, "the JVM would not retransform it (JVMTI error %d)", (int)failure);
    trace_rules_refuse_class(rules, name ? name : "?", refusal);
    jvm_free(jvm, signature);
}

/* One that cannot be linked, or whose initialiser failed, never runs. */
static bool can_run(jclass class)
{
    jint status = 0;
    (*hook.jvmti)->GetClassStatus(hook.jvmti, class, &status);
    return status & JVMTI_CLASS_STATUS_PREPARED && !(status & JVMTI_CLASS_STATUS_ERROR);
}

/* All at once, which takes one pause. One class that fails takes its batch along, so that is halved. */
static void retransform(const struct jvm *jvm, struct trace_rules *rules, jclass *classes, jint count)
{
    for (jint done = 0, batch = count; done < count;) {
        batch = batch < count - done ? batch : count - done;
        jvmtiError failure = (*hook.jvmti)->RetransformClasses(hook.jvmti, batch, classes + done);
        (*jvm_env(jvm))->ExceptionClear(jvm_env(jvm));
        if (failure && batch > 1) {
            batch /= 2;
            continue;
        }
        if (failure && gate.state)
            note_failure(jvm, rules, classes[done], failure);
        else if (failure && can_run(classes[done]))
            rules->unrestored = true;
        done += batch;
        batch *= 2;
    }
}

static bool retransform_wanted(const struct jvm *jvm, JNIEnv *env, struct trace_rules *rules)
{
    jint count, wanted = 0;
    jclass *classes;
    if ((*hook.jvmti)->GetLoadedClasses(hook.jvmti, &count, &classes))
        return false;
    /* Or -Xcheck:jni would complain, on the application's stdout. */
    if ((*env)->EnsureLocalCapacity(env, count + 16) != JNI_OK)
        (*env)->ExceptionClear(env);
    for (jint i = 0; i < count; i++) {
        if (is_wanted(jvm, rules, classes[i]))
            classes[wanted++] = classes[i];
        else
            (*env)->DeleteLocalRef(env, classes[i]);
    }
    retransform(jvm, rules, classes, wanted);
    jvm_free(jvm, (void *)classes);
    return true;
}

static bool open_frame(JNIEnv *env)
{
    if (env && (*env)->PushLocalFrame(env, HOOK_LOCAL_REFERENCES) == JNI_OK)
        return true;
    if (env)
        (*env)->ExceptionClear(env);
    return false;
}

bool trace_classes_rewrite(struct jvm *jvm, struct trace_rules *rules, struct trace_natives natives,
                           uint16_t token, struct error *error)
{
    JNIEnv *env = jvm_env(jvm);
    if (!open_frame(env))
        return error_set(error, "the JVM's process has no memory left for the profiler");
    const struct hook_recipe recipe = {"Hook",
                                       hook_class_write,
                                       {{HOOK_COUNT, natives.count}, {HOOK_RECORD, natives.record}},
                                       on_class_file};
    bool done = hook_class_define(&hook, jvm, env, &recipe, error);
    if (done) {
        shared.token = token;
        gate_open(&gate, rules);
        done = (hook_class_listen(&hook, true) && retransform_wanted(jvm, env, rules)) ||
               error_set(error, "the JVM is shutting down");
    }
    (*env)->PopLocalFrame(env, NULL);
    return done;
}

bool trace_classes_restore(const struct jvm *jvm, struct trace_rules *rules)
{
    if (!gate.state)
        return true;
    gate_close(&gate);
    JNIEnv *env = jvm_env(jvm);
    if (jvm->exiting || !env)
        return jvm->exiting;
    hook_class_listen(&hook, false);
    if (!rules->rewrote)
        return true;
    /* The JVM lists a class only when it has finished loading, and tells nobody if that fails. */
    uint64_t since_ns = monotonic_ns() - shared.loaded_ns;
    if (since_ns < LOADING_MS * NS_PER_MS)
        usleep((useconds_t)((LOADING_MS * NS_PER_MS - since_ns) / NS_PER_US));
    if (!open_frame(env))
        return false;
    bool listed = retransform_wanted(jvm, env, rules);
    (*env)->PopLocalFrame(env, NULL);
    return listed && !rules->unrestored;
}
