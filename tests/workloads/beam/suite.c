// The NIFs of suite.erl.
#include <erl_nif.h>
#include <unistd.h>

static ERL_NIF_TERM block(ErlNifEnv *env, int count, const ERL_NIF_TERM arguments[])
{
    alarm(300);
    for (;;)
        pause();
}

static ERL_NIF_TERM say(ErlNifEnv *env, int count, const ERL_NIF_TERM arguments[])
{
    ErlNifBinary text;
    if (!enif_inspect_binary(env, arguments[0], &text))
        return enif_make_badarg(env);
    return enif_make_long(env, write(STDOUT_FILENO, text.data, text.size));
}

static ERL_NIF_TERM await_input(ErlNifEnv *env, int count, const ERL_NIF_TERM arguments[])
{
    char byte;
    _exit(read(STDIN_FILENO, &byte, 1) < 0);
}

static ERL_NIF_TERM burn(ErlNifEnv *env, int count, const ERL_NIF_TERM arguments[])
{
    long rounds = 0;
    enif_get_long(env, arguments[0], &rounds);
    for (volatile long i = 0; i < rounds; i++)
        continue;
    return enif_make_long(env, rounds);
}

static ErlNifFunc functions[] = {
    { "block", 1, block, 0 }, { "block_dirty", 1, block, ERL_NIF_DIRTY_JOB_IO_BOUND },
    { "say", 1, say, 0 },     { "await_input", 0, await_input, 0 },
    { "burn", 1, burn, 0 },   { "burn_dirty", 1, burn, ERL_NIF_DIRTY_JOB_CPU_BOUND },
};

ERL_NIF_INIT(suite, functions, NULL, NULL, NULL, NULL)
