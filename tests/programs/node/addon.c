/* A native add-on whose one function calls its argument. It declares the little of Node-API that it needs. */
#include <stddef.h>

typedef void *napi_callback(void *env, void *info);

int napi_get_cb_info(void *env, void *info, size_t *count, void **arguments, void **self, void **data);
int napi_call_function(void *env, void *self, void *function, size_t count, void **arguments, void **result);
int napi_create_function(void *env, const char *name, size_t length, napi_callback *callback, void *data,
                         void **result);
void *napi_register_module_v1(void *env, void *exports);

static void *addon_call(void *env, void *info)
{
    void *function, *self, *result = NULL;
    napi_get_cb_info(env, info, &(size_t){1}, &function, &self, NULL);
    napi_call_function(env, self, function, 0, NULL, &result);
    return result;
}

void *napi_register_module_v1(void *env, void *exports)
{
    napi_create_function(env, "", 0, addon_call, NULL, &exports);
    return exports;
}
