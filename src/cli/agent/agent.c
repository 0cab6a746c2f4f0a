// stackline agent
#include "base/log.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/agent/options.h"
#include "cli/record/run.h"
#include "engine/privileges.h"

struct agent_job {
    struct agent_options *options;
    struct record_run run;
    struct agent *agent;
};

static void agent_job_close(struct agent_job *job)
{
    record_run_close(&job->run);
    agent_close(take(job->agent));
}

// Signals are blocked before any thread starts, and the command is forked before that. The other
// threads start before the recorder raises the priority that they would inherit.
static struct error *set_up(struct agent_job *job)
{
    struct error *err = record_run_prepare(&job->run, NULL);
    if (!err)
        err = agent_open(&job->options->agent, &job->agent);
    if (err)
        return err;
    job->options->record.recorder.rotation = agent_rotation(job->agent);
    return record_run_start(&job->run, -1, "the interval's recording");
}

static void announce(struct agent_job *job)
{
    const struct record_options *record = &job->options->record;
    bool quiet = job->options->agent.quiet;
    const char *engine = recorder_engine(job->run.recorder);
    agent_announce(job->agent, engine);

    scoped(memory_free) char *advice = recorder_advice(job->run.recorder);
    if (advice && !quiet)
        log_info("%s", advice);
    const char *unnamed = text_equal(engine, "perf") ? privileges_kernel_names_problem() : NULL;
    if (unnamed)
        log_warning("%s", unnamed);
    if (!quiet)
        log_info("profiling %s at %u Hz with the %s engine",
                 record->command ? *record->command : record->recorder.description,
                 record->recorder.rate_hz, engine);
}

static int run(struct agent_job *job)
{
    if (cli_fail(set_up(job)) != STATUS_OK)
        return job->run.failure_status;
    announce(job);
    while (record_run_step(&job->run))
        continue;
    bool has_failed = cli_fail(record_run_finish(&job->run)) != STATUS_OK;
    has_failed |= cli_fail(agent_finish(job->agent)) != STATUS_OK;
    int command_status = record_run_await(&job->run);
    return has_failed ? job->run.failure_status : command_status;
}

static int run_command(const struct command *command, int argc, char **argv)
{
    scoped(agent_options_free) struct agent_options options = agent_options_new();
    int status;
    if (!agent_options_parse(&options, command, argc, argv, &status) || options.only_checks)
        return status;

    scoped(agent_job_close) struct agent_job job = {
        .options = &options,
        .run = record_run_new(&options.record),
    };
    return run(&job);
}

const struct command agent_command = {
    .name = "agent",
    .summary = "profile all the time, into a folder or to a server",
    .usage = "[OPTIONS] [-p PID | --cgroup DIR | [--] COMMAND...]",
    .description = "Profiles all the time: the whole system, unless a target is named. Each "
                   "interval is kept in a folder, sent to a server, or both.",
    .options = agent_option_table,
    .operands = COMPLETE_COMMAND,
    .examples = "stackline agent --dir /var/lib/stackline\n"
                "stackline report /var/lib/stackline --from 03:10 --to 03:15",
    .run = run_command,
};
