#include "agent/sources/trace_classes.h"

#include "agent/os/gate.h"
#include "base/clock.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_COPIES = 16, /* of this library in one JVM */
    LOADING_MS = 100
};

/* Set once, but for the last two. The environment is our own, since one that has ever listened to class files
 * can no longer gain the capability to retransform. */
static struct {
    jvmtiEnv *jvmti;
    jclass class_class, system;
    jmethodID for_name, get_security_manager; /* the latter may be NULL */
    jstring hook_name;
    char hook[32];
    _Atomic uint16_t token;
    _Atomic uint64_t loaded_ns; /* when a class was last rewritten on its way in */
} shared;

static struct gate gate; /* to the struct trace_rules */

/* Every loader should leave java.* to the JVM's own, but a sandbox may allow only the names that it knows.
 * The JVM is about to ask it for the superclass in the same way. */
static bool sees_hook(JNIEnv *env, jobject loader)
{
    if (!loader)
        return true;
    jobject found = (*env)->CallStaticObjectMethod(env, shared.class_class, shared.for_name, shared.hook_name,
                                                   JNI_FALSE, loader);
    bool sees = !(*env)->ExceptionCheck(env);
    (*env)->ExceptionClear(env);
    if (sees)
        (*env)->DeleteLocalRef(env, found);
    return sees;
}

/* The JVM asks a security manager before a class of any loader but its own links to the hook. One with its
 * own checkPackageAccess may deny that, or get there through a traced method and so recurse. */
static bool has_own_package_check(JNIEnv *env)
{
    jvmtiEnv *jvmti = shared.jvmti;
    if (!shared.get_security_manager)
        return false;
    bool framed = (*env)->PushLocalFrame(env, 8) == JNI_OK;
    jobject loader = NULL;
    jobject manager =
        framed ? (*env)->CallStaticObjectMethod(env, shared.system, shared.get_security_manager) : NULL;
    if (!(*env)->ExceptionCheck(env) && manager) {
        jclass class = (*env)->GetObjectClass(env, manager);
        jmethodID check = (*env)->GetMethodID(env, class, "checkPackageAccess", "(Ljava/lang/String;)V");
        if (check && !(*jvmti)->GetMethodDeclaringClass(jvmti, check, &class))
            (*jvmti)->GetClassLoader(jvmti, class, &loader);
    }
    (*env)->ExceptionClear(env);
    if (framed)
        (*env)->PopLocalFrame(env, NULL);
    return loader;
}

static bool rewrite(const char *name, const uint8_t *bytes, size_t size, struct buffer *out)
{
    struct trace_rules *rules = gate_enter(&gate);
    if (!rules)
        return false;
    struct rewrite_plan plan = {shared.hook, shared.token, rules, trace_rules_choose, trace_rules_report};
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
    const char *refusal = NULL;
    if (loader && has_own_package_check(env))
        refusal = "the application's security manager checks packages itself";
    else if (!sees_hook(env, loader))
        refusal = "its class loader hides the hook class, in java.kiln";
    else if ((*shared.jvmti)->Allocate(shared.jvmti, (jlong) class->size, &copy) != JVMTI_ERROR_NONE)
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
    (*shared.jvmti)->Deallocate(shared.jvmti, copy);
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

/* Under java.*, which every loader delegates, and in the boot loader's unnamed module, which the JVM lets the
 * module of any transformed class read. In java.base, registering its natives would print a warning. Another
 * copy of this library may have taken a name. */
static jclass define_hook(JNIEnv *env)
{
    jclass hook = NULL;
    for (int copy = 0; copy < MOST_COPIES && !hook; copy++) {
        struct buffer class = {0};
        snprintf(shared.hook, sizeof shared.hook, "java/kiln/Hook%d", copy);
        hook_class_write(&class, shared.hook);
        if (!class.failed)
            hook = (*env)->DefineClass(env, shared.hook, NULL, (const jbyte *)class.data, (jsize) class.size);
        (*env)->ExceptionClear(env);
        buffer_free(&class);
    }
    return hook;
}

static bool find_system(JNIEnv *env)
{
    jclass system = (*env)->FindClass(env, "java/lang/System");
    shared.system = system ? (*env)->NewGlobalRef(env, system) : NULL;
    if (shared.system)
        shared.get_security_manager =
            (*env)->GetStaticMethodID(env, system, "getSecurityManager", "()Ljava/lang/SecurityManager;");
    (*env)->ExceptionClear(env);
    return shared.system;
}

static bool install_hook(JNIEnv *env, struct trace_natives natives)
{
    JNINativeMethod methods[] = {{HOOK_COUNT, natives.count}, {HOOK_RECORD, natives.record}};
    jclass hook = define_hook(env), class = hook ? (*env)->GetObjectClass(env, hook) : NULL;
    /* Asking for a method initialises the class, which is then not left to a traced call. */
    if (!hook || (*env)->RegisterNatives(env, hook, methods, COUNT_OF(methods)) != JNI_OK ||
        !(*env)->GetStaticMethodID(env, hook, HOOK_COUNT))
        return false;
    char dotted[sizeof shared.hook];
    snprintf(dotted, sizeof dotted, "java.kiln.%s", strrchr(shared.hook, '/') + 1);
    shared.for_name = (*env)->GetStaticMethodID(
        env, class, "forName", "(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;");
    jstring name = shared.for_name ? (*env)->NewStringUTF(env, dotted) : NULL;
    shared.class_class = name ? (*env)->NewGlobalRef(env, class) : NULL;
    shared.hook_name = shared.class_class ? (*env)->NewGlobalRef(env, name) : NULL;
    return shared.hook_name;
}

static bool prepare(const struct jvm *jvm, JNIEnv *env, struct trace_natives natives, struct error *error)
{
    if (!shared.jvmti) {
        jvmtiEnv *jvmti;
        if ((*jvm->vm)->GetEnv(jvm->vm, (void **)&jvmti, JVMTI_VERSION_1_0) != JNI_OK)
            return error_set(error, "the JVM is shutting down");
        jvmtiEventCallbacks callbacks = {.ClassFileLoadHook = on_class_file};
        if ((*jvmti)->AddCapabilities(jvmti, &(jvmtiCapabilities){.can_retransform_classes = 1}) ||
            (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks)) {
            (*jvmti)->DisposeEnvironment(jvmti);
            return error_set(error, "this JVM cannot retransform classes; profile with -e cpu or -e wall");
        }
        shared.jvmti = jvmti;
    }
    bool installed = shared.hook_name || (find_system(env) && install_hook(env, natives));
    (*env)->ExceptionClear(env);
    return installed || error_set(error, "the JVM refused kiln's hook class; it may be short of metaspace");
}

/* As java/lang/String, within `*signature`, which is to be freed. NULL for an array or a primitive. */
static const char *name_of(jclass class, char **signature)
{
    *signature = NULL;
    if ((*shared.jvmti)->GetClassSignature(shared.jvmti, class, signature, NULL) || **signature != 'L')
        return NULL;
    (*signature)[strlen(*signature) - 1] = 0;
    return *signature + 1;
}

/* A class that is not linked yet does not tell, and may have one. */
static bool has_chosen_method(const struct jvm *jvm, struct trace_rules *rules, jclass class,
                              const char *holder)
{
    jvmtiEnv *jvmti = shared.jvmti;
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
    bool wanted = name && !(*shared.jvmti)->IsModifiableClass(shared.jvmti, class, &modifiable) &&
                  modifiable && trace_rules_want_class(rules, name) &&
                  has_chosen_method(jvm, rules, class, name);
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
    (*shared.jvmti)->GetClassStatus(shared.jvmti, class, &status);
    return status & JVMTI_CLASS_STATUS_PREPARED && !(status & JVMTI_CLASS_STATUS_ERROR);
}

/* All at once, which takes one pause. One class that fails takes its batch along, so that is halved. */
static void retransform(const struct jvm *jvm, struct trace_rules *rules, jclass *classes, jint count)
{
    for (jint done = 0, batch = count; done < count;) {
        batch = batch < count - done ? batch : count - done;
        jvmtiError failure = (*shared.jvmti)->RetransformClasses(shared.jvmti, batch, classes + done);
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
    if ((*shared.jvmti)->GetLoadedClasses(shared.jvmti, &count, &classes))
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

static bool listen_to_class_files(bool on)
{
    return !(*shared.jvmti)
                ->SetEventNotificationMode(shared.jvmti, on ? JVMTI_ENABLE : JVMTI_DISABLE,
                                           JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, NULL);
}

static bool open_frame(JNIEnv *env)
{
    if (env && (*env)->PushLocalFrame(env, 2 * MOST_COPIES) == JNI_OK)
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
    bool done = prepare(jvm, env, natives, error);
    if (done) {
        shared.token = token;
        gate_open(&gate, rules);
        done = (listen_to_class_files(true) && retransform_wanted(jvm, env, rules)) ||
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
    listen_to_class_files(false);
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
