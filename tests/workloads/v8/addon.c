// A Node addon whose one function calls back into JavaScript, from below a C function of its own.
#include <node_api.h>

__attribute__((noipa)) static napi_value addon_inner(napi_env env, napi_value callback)
{
    napi_value receiver, result;
    napi_get_undefined(env, &receiver);
    napi_call_function(env, receiver, callback, 0, NULL, &result);
    return result;
}

static napi_value addon_call(napi_env env, napi_callback_info info)
{
    size_t count = 1;
    napi_value callback;
    napi_get_cb_info(env, info, &count, &callback, NULL, NULL);
    volatile napi_value result = addon_inner(env, callback);
    return result;
}

NAPI_MODULE_INIT()
{
    napi_create_function(env, "call", NAPI_AUTO_LENGTH, addon_call, NULL, &exports);
    return exports;
}
