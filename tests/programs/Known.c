/* Native frames below and above Java's, with no frame pointers. */
#include <jni.h>

static volatile unsigned long sink;

static __attribute__((noinline)) void known_inner(void)
{
    for (int i = 0; i < 100000; i++)
        sink = sink * 31 + 7;
}

static __attribute__((noinline)) void known_outer(JNIEnv *env, jclass class, jboolean call_back)
{
    if (call_back)
        (*env)->CallStaticVoidMethod(env, class, (*env)->GetStaticMethodID(env, class, "calledBack", "()V"));
    else
        known_inner();
    sink++;
}

JNIEXPORT void JNICALL Java_Known_nativeBurn(JNIEnv *env, jclass class, jboolean call_back)
{
    known_outer(env, class, call_back);
    sink++;
}
