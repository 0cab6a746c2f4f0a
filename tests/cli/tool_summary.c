// Prints the summary that `record` ends with, for the recordings that are named.
#include "base/scope.h"
#include "cli/common/input.h"
#include "cli/options/status.h"
#include "cli/report/summary.h"

int main(int argc, char **argv)
{
    scoped(input_close) struct input input = { 0 };
    struct error *err = input_open(&input, argv + 1, (size_t)argc - 1, &(struct selection){ 0 });
    if (!err)
        summary_print(&input.profile, "", stdout);
    return cli_fail(err);
}
