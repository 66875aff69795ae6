#include "agent/hotspot/method_ids.h"

#include <string.h>

static void JNICALL on_prepare(jvmtiEnv *jvmti, JNIEnv *env, jthread thread, jclass class)
{
    (void)env, (void)thread;
    jint count;
    jmethodID *methods;
    if ((*jvmti)->GetClassMethods(jvmti, class, &count, &methods) == JVMTI_ERROR_NONE)
        (*jvmti)->Deallocate(jvmti, (unsigned char *)methods);
}

/* AsyncGetCallTrace refuses to walk unless someone listens to this. */
static void JNICALL on_load(jvmtiEnv *jvmti, JNIEnv *env, jthread thread, jclass class)
{
    (void)jvmti, (void)env, (void)thread, (void)class;
}

bool method_ids_start(struct jvm *jvm)
{
    jvmtiEnv *jvmti = jvm->jvmti;
    JNIEnv *env = jvm_env(jvm);
    (*jvmti)->AddCapabilities(jvmti, &(jvmtiCapabilities){.can_get_line_numbers = 1});
    jvm->callbacks.ClassLoad = on_load;
    jvm->callbacks.ClassPrepare = on_prepare;
    jint count;
    jclass *classes;
    if (!jvm_listen(jvm, JVMTI_EVENT_CLASS_LOAD, true) || !jvm_listen(jvm, JVMTI_EVENT_CLASS_PREPARE, true) ||
        (*jvmti)->GetLoadedClasses(jvmti, &count, &classes) != JVMTI_ERROR_NONE)
        return false;
    /* Or -Xcheck:jni would complain, on the application's stdout. */
    if ((*env)->EnsureLocalCapacity(env, count + 16) != JNI_OK)
        (*env)->ExceptionClear(env);
    for (jint i = 0; i < count; i++) {
        on_prepare(jvmti, env, NULL, classes[i]);
        (*env)->DeleteLocalRef(env, classes[i]);
    }
    jvm_free(jvm, (void *)classes);
    return true;
}

void method_ids_stop(struct jvm *jvm)
{
    jvm_listen(jvm, JVMTI_EVENT_CLASS_LOAD, false);
    jvm_listen(jvm, JVMTI_EVENT_CLASS_PREPARE, false);
}

bool method_id_describe(const struct jvm *jvm, jmethodID method, struct buffer *names, uint16_t *modifiers)
{
    jvmtiEnv *jvmti = jvm->jvmti;
    JNIEnv *env = jvm_env(jvm);
    jclass class;
    if (!env || !method || (*jvmti)->GetMethodDeclaringClass(jvmti, method, &class) != JVMTI_ERROR_NONE)
        return false;
    char *holder = NULL, *name = NULL, *descriptor = NULL;
    jint flags = 0;
    bool found = (*jvmti)->GetClassSignature(jvmti, class, &holder, NULL) == JVMTI_ERROR_NONE &&
                 strlen(holder) > 2 &&
                 (*jvmti)->GetMethodName(jvmti, method, &name, &descriptor, NULL) == JVMTI_ERROR_NONE &&
                 (*jvmti)->GetMethodModifiers(jvmti, method, &flags) == JVMTI_ERROR_NONE;
    if (found) /* the holder is given as Ljava/lang/Thread; */
        buffer_printf(names, "%.*s%c%s%c%s%c", (int)strlen(holder) - 2, holder + 1, 0, name, 0, descriptor,
                      0);
    *modifiers = (uint16_t)flags;
    jvm_free(jvm, holder);
    jvm_free(jvm, name);
    jvm_free(jvm, descriptor);
    (*env)->DeleteLocalRef(env, class);
    return found && !names->failed;
}

uint32_t method_id_line(const struct jvm *jvm, jmethodID method, uint32_t bci)
{
    jint count;
    jvmtiLineNumberEntry *table, best = {0};
    if (!method || (*jvm->jvmti)->GetLineNumberTable(jvm->jvmti, method, &count, &table) != JVMTI_ERROR_NONE)
        return 0;
    for (jint i = 0; i < count; i++)
        if (table[i].start_location <= bci && table[i].start_location >= best.start_location)
            best = table[i];
    jvm_free(jvm, table);
    return (uint32_t)best.line_number;
}
