#include <jni.h>
#include <stdlib.h>
#include <unistd.h>

/* The JVM tells no agent of this. */
JNIEXPORT void JNICALL Java_Exits_exit(JNIEnv *env, jclass class, jint status)
{
    (void)env, (void)class;
    exit(status);
}

JNIEXPORT void JNICALL Java_Exits_exec(JNIEnv *env, jclass class, jstring script)
{
    (void)class;
    execl("/bin/sh", "sh", "-c", (*env)->GetStringUTFChars(env, script, NULL), NULL);
}
