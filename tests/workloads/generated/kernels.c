// Keeps the JITs of two libraries busy, until the input ends: oneDNN's and PCRE2's.
#define PCRE2_CODE_UNIT_WIDTH 8
#include <oneapi/dnnl/dnnl.h>
#include <pcre2.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

enum { SIDE = 256 };

static float a[SIDE * SIDE], b[SIDE * SIDE], c[SIDE * SIDE];
static dnnl_engine_t engine;
static dnnl_stream_t stream;

KEPT static void multiply(void)
{
    dnnl_sgemm('N', 'N', SIDE, SIDE, SIDE, 1, a, SIDE, b, SIDE, 0, c, SIDE);
}

KEPT static void transpose(void)
{
    static dnnl_primitive_t reorder;
    static dnnl_exec_arg_t arguments[2] = { { DNNL_ARG_FROM }, { DNNL_ARG_TO } };
    if (!reorder) {
        dnnl_dims_t size = { SIDE, SIDE };
        dnnl_memory_desc_t from, to;
        dnnl_primitive_desc_t description;
        dnnl_memory_desc_create_with_tag(&from, 2, size, dnnl_f32, dnnl_ab);
        dnnl_memory_desc_create_with_tag(&to, 2, size, dnnl_f32, dnnl_ba);
        dnnl_memory_create(&arguments[0].memory, from, engine, a);
        dnnl_memory_create(&arguments[1].memory, to, engine, c);
        dnnl_reorder_primitive_desc_create(&description, from, engine, to, engine, NULL);
        dnnl_primitive_create(&reorder, description);
    }
    for (int i = 0; i < 20; i++)
        dnnl_primitive_execute(reorder, stream, 2, arguments);
}

KEPT static void match(void)
{
    static pcre2_code *pattern;
    static pcre2_match_data *found;
    static char text[4000];
    if (!pattern) {
        int error;
        PCRE2_SIZE at;
        pattern = pcre2_compile((PCRE2_SPTR) "(\\w+ ){1,6}\\b\\d", PCRE2_ZERO_TERMINATED, 0, &error,
                                &at, NULL);
        pcre2_jit_compile(pattern, PCRE2_JIT_COMPLETE);
        found = pcre2_match_data_create(4, NULL);
        for (size_t i = 0; i < sizeof(text); i++)
            text[i] = "ab "[i % 3];
    }
    pcre2_jit_match(pattern, (PCRE2_SPTR)text, sizeof(text), 0, 0, found, NULL);
}

static void *await_end(void *unused)
{
    while (getchar() != EOF)
        continue;
    _exit(0);
}

int main(void)
{
    pthread_t thread;
    alarm(150);
    pthread_create(&thread, NULL, await_end, NULL);
    dnnl_engine_create(&engine, dnnl_cpu, 0);
    dnnl_stream_create(&stream, engine, dnnl_stream_default_flags);
    for (;;) {
        multiply();
        transpose();
        match();
    }
}
