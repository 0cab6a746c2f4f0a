// The agent's config file, down to the values of its settings.
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "cli/agent/options.h"
#include "fuzz.h"

void fuzz_one(struct bytes input)
{
    scoped(agent_options_free) struct agent_options options = agent_options_new();
    struct error *err = agent_options_read(&options, input, "agent.conf");
    fuzz_check(!err || text_starts_with(err->message, "agent.conf:"));
    for (size_t i = 0; i < options.config.count; i++) {
        const struct config_entry *entry = &options.config.items[i];
        fuzz_check(*entry->name && *entry->value && !strpbrk(entry->value, "\r\n"));
        fuzz_check(entry->line > (i ? entry[-1].line : 0));
    }
    if (!fuzz_succeeded(err))
        return;
    fuzz_check(options.agent.interval_ns && options.agent.max_disk_bytes &&
               options.record.recorder.rate_hz);
    for (size_t i = 0; i < options.labels.count; i++)
        fuzz_check(strchr(options.labels.items[i], '='));
}

void fuzz_seeds(void)
{
    fuzz_add_text_seed("# History\ndir = \"/var/lib/a b\" # here\nmax_disk = 1.5 GiB\r\n"
                       "interval=500ms\nlabel = a=b\nlabel = 'c=#d'\nidle = yes\nrate = 19\n");
    fuzz_add_text_seed("\xef\xbb\xbfotlp = http://localhost:4318\nengine = bpf\npid = 1\n"
                       "metrics-port = 0\nflush-timeout = 2\nintervall = 1\n[section]\n");
}
