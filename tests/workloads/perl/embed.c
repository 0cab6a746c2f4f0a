// Makes one interpreter after another, whose scripts differ only in a name and a line.
#define _GNU_SOURCE
#include <EXTERN.h>
#include <perl.h>

int main(int argc, char **argv, char **environment)
{
    PERL_SYS_INIT3(&argc, &argv, &environment);
    alarm(150);
    for (int turn = 10000;; turn++) {
        char script[128];
        snprintf(script, sizeof(script), "#line %d\nsub turn%d { 1 for 1 .. 500000 } turn%d()",
                 turn, turn, turn);
        PerlInterpreter *my_perl = perl_alloc();
        perl_construct(my_perl);
        PL_perl_destruct_level = 1;
        if (perl_parse(my_perl, NULL, 3, (char *[]){ "", "-e", script, NULL }, NULL) ||
            perl_run(my_perl))
            return 1;
        perl_destruct(my_perl);
        perl_free(my_perl);
    }
}
