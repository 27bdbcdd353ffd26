/* Parked.callBack: native code between two Java frames. The JNI specification numbers its functions. */
enum { GET_STATIC_METHOD_ID = 113, CALL_STATIC_VOID_METHOD = 141 };

typedef void *const *jni_env;
typedef void *find_method(jni_env *env, void *class, const char *name, const char *signature);
typedef void call_method(jni_env *env, void *class, void *method, ...);

void Java_Parked_callBack(jni_env *env, void *class);

static __attribute__((noinline)) void call_java(jni_env *env, void *class)
{
    void *method = ((find_method *)(*env)[GET_STATIC_METHOD_ID])(env, class, "stay", "(Z)V");
    ((call_method *)(*env)[CALL_STATIC_VOID_METHOD])(env, class, method, 1);
}

void Java_Parked_callBack(jni_env *env, void *class)
{
    call_java(env, class);
}
