// cflags: -ldl
#include <dlfcn.h>
#include <jni.h>
#include <malloc.h>

JNIEXPORT jint JNICALL Java_Agents_command(JNIEnv *env, jclass class, jstring library, jstring options)
{
    (void)class;
    JavaVM *vm;
    (*env)->GetJavaVM(env, &vm);
    const char *path = (*env)->GetStringUTFChars(env, library, NULL);
    const char *text = (*env)->GetStringUTFChars(env, options, NULL);
    void *agent = dlopen(path, RTLD_NOW);
    jint (*attach)(JavaVM *, const char *, void *) = agent ? dlsym(agent, "Agent_OnAttach") : NULL;
    jint code = attach ? attach(vm, text, NULL) : -1;
    (*env)->ReleaseStringUTFChars(env, options, text);
    (*env)->ReleaseStringUTFChars(env, library, path);
    return code;
}

JNIEXPORT jlong JNICALL Java_Agents_allocated(JNIEnv *env, jclass class)
{
    (void)env, (void)class;
    struct mallinfo2 heap = mallinfo2();
    return (jlong)(heap.uordblks + heap.hblkhd);
}
