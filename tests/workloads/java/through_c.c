// The native method of Scenes.java, which calls back from under qsort.
#include <jni.h>
#include <stdlib.h>

struct call {
    JNIEnv *env;
    jclass scenes;
    jint round;
};

static int call_back(const void *a, const void *b)
{
    const struct call *call = a;
    JNIEnv *env = call->env;
    jmethodID outer = (*env)->GetStaticMethodID(env, call->scenes, "outer", "(I)I");
    return (*env)->CallStaticIntMethod(env, call->scenes, outer, call->round) < 0;
}

JNIEXPORT jint JNICALL Java_Scenes_throughC(JNIEnv *env, jclass scenes, jint round)
{
    struct call calls[] = { { env, scenes, round }, { env, scenes, round } };
    qsort(calls, 2, sizeof(*calls), call_back);
    return calls[0].round;
}
