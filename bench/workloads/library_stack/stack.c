// spin() of gaps.c, under frames of the C library. usage: stack SECONDS
#define _GNU_SOURCE
#include <argp.h>
#include <dirent.h>
#include <ftw.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

void spin(double seconds);

static double seconds;
static int numbers[32];

static void measure(void)
{
    spin(seconds);
}

static ssize_t on_write(void *cookie, const char *text, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, measure);
    return (ssize_t)size;
}

static int compare_and_print(const void *a, const void *b)
{
    FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = on_write });
    setbuf(stream, NULL);
    fprintf(stream, "%d", *(const int *)a);
    fclose(stream);
    return *(const int *)a - *(const int *)b;
}

static int compare_and_sort(const void *a, const void *b)
{
    qsort(numbers, sizeof(numbers) / sizeof(*numbers), sizeof(*numbers), compare_and_print);
    return 0;
}

static int on_entry(const struct dirent *entry)
{
    void *tree = NULL;
    tsearch("a", &tree, compare_and_sort);
    tsearch("b", &tree, compare_and_sort);
    exit(0);
}

static int on_file(const char *path, const struct stat *status, int type, struct FTW *place)
{
    struct dirent **entries;
    return scandir(path, &entries, on_entry, alphasort) < 0;
}

static error_t on_argument(int key, char *text, struct argp_state *state)
{
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    seconds = strtod(text, NULL);
    return nftw("/", on_file, 1, FTW_PHYS);
}

int main(int argc, char **argv)
{
    return argp_parse(&(struct argp){ .parser = on_argument }, argc, argv, 0, NULL, NULL);
}
