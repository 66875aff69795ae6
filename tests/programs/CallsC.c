#include "../../include/kiln.h"

#include <dlfcn.h>
#include <jni.h>
#include <pthread.h>
#include <stdio.h>

struct request {
    asprof_execute_t execute;
    const char *command;
};

static void print(const char *data, size_t size)
{
    fwrite(data, 1, size, stdout);
    fflush(stdout);
}

static void *run(void *argument)
{
    const struct request *request = argument;
    return (void *)request->execute(request->command, print);
}

JNIEXPORT jstring JNICALL Java_CallsC_execute(JNIEnv *env, jclass class, jstring library, jstring command,
                                              jboolean on_native_thread)
{
    (void)class;
    void *handle = dlopen((*env)->GetStringUTFChars(env, library, NULL), RTLD_NOW), *error = "no thread";
    struct request request = {(asprof_execute_t)dlsym(handle, "asprof_execute"),
                              (*env)->GetStringUTFChars(env, command, NULL)};
    pthread_t thread;
    if (!on_native_thread)
        error = run(&request);
    else if (!pthread_create(&thread, NULL, run, &request))
        pthread_join(thread, &error);
    return error ? (*env)->NewStringUTF(env, error) : NULL;
}
