// The page's reports of waits, locks and the GIL. Each piece of a thread's time is charged to an
// account, which says all that a report tells apart, and viewer/charges.js adds up those of the
// selected threads and time.
#include "analysis/waits/gil_blame.h"
#include "analysis/waits/locks.h"
#include "base/scope.h"
#include "base/text.h"
#include "export/encode/packed_ints.h"
#include "export/html/page.h"

// With more samples, an account's charges are merged within each of that many steps of time.
enum { SAMPLES_UNMERGED = 2000000, MERGED_STEPS = 2000 };

enum account_kind { ACCOUNT_WAIT, ACCOUNT_GIL_WAIT, ACCOUNT_GIL_USE };

// Its members are the columns, in order.
struct account {
    u32 kind;
    thread_id thread;
    u32 context;
    u32 state;  // An enum activity, or for ACCOUNT_GIL_USE an enum gil_use.
    u32 traits; // An enum wait_kind, 4 if it blocks an event loop, and 8 if a thread ended it.
    u32 where;  // A text.
    function_id function; // That of `where`, since each program's `main` is spelled alike.
    u32 lock;             // From 1.
    u32 other;            // A text: what ended the wait, or who held the GIL.
    u32 held_in;          // A text: the function that held the GIL.
};

struct charge {
    u64 start_us, end_us, weight;
};

struct charger {
    const struct profile *profile;
    struct packed packed;
    struct map numbers; // Account -> its index.
    vector(struct account) accounts;
    vector(struct charge) open; // For each account.
    u64 step_us, written_us, written;

    struct interner texts;
    struct map labels; // A place -> its text.
    struct wait_places places;
    struct wait_classifier classifier;
    struct locks locks;
    struct map lock_numbers; // Process, address, and without one the text of its place.
    struct gil_blamer blamer;
    struct buffer text;
};

static void charger_free(struct charger *self)
{
    map_free(&self->numbers);
    vector_free(&self->accounts);
    vector_free(&self->open);
    interner_free(&self->texts);
    map_free(&self->labels);
    wait_places_free(&self->places);
    wait_classifier_free(&self->classifier);
    locks_free(&self->locks);
    map_free(&self->lock_numbers);
    gil_blamer_free(&self->blamer);
    buffer_free(&self->text);
}

static void write_charge(struct charger *self, u32 account)
{
    struct charge *charge = &self->open.items[account];
    if (!charge->weight)
        return;
    u64 length_us = charge->end_us - charge->start_us;
    packed_add(&self->packed, account);
    packed_add(&self->packed, zigzag_encode((s64)(charge->start_us - self->written_us)));
    packed_add(&self->packed, length_us);
    packed_add(&self->packed, charge->weight == length_us * NS_PER_US ? 0 : charge->weight);
    self->written_us = charge->start_us;
    self->written++;
    charge->weight = 0;
}

// A tick is an instant, as it is to --from and --to.
static void charge(struct charger *self, struct account account, const struct sample *sample,
                   u64 weight)
{
    bool added;
    u32 *index = map_insert(&self->numbers, &account, &added);
    if (added) {
        *index = (u32)self->accounts.count;
        vector_push(&self->accounts, account);
        vector_push(&self->open, (struct charge){ 0 });
    }
    u64 start_us = sample->time_ns / NS_PER_US;
    u64 end_us = start_us + (sample->state == STATE_ON_CPU ? 0 : sample->weight / NS_PER_US);
    struct charge *open = &self->open.items[*index];
    if (start_us < open->start_us || end_us - open->start_us >= self->step_us)
        write_charge(self, *index);
    *open =
        (struct charge){ open->weight ? open->start_us : start_us, end_us, open->weight + weight };
}

static u32 take_text(struct charger *self)
{
    u32 id = interner_add_text(&self->texts, buffer_text(&self->text));
    self->text.count = 0;
    return id;
}

static u32 text_of_place(struct charger *self, struct wait_place place)
{
    u32 *known = map_insert(&self->labels, &place, NULL);
    if (!*known) {
        wait_place_label(self->profile, place, &self->text);
        *known = take_text(self);
    }
    return *known;
}

static u32 text_of_thread(struct charger *self, thread_id thread, const char *otherwise)
{
    if (thread)
        profile_thread_label(self->profile, thread, &self->text);
    else
        buffer_add_text(&self->text, otherwise);
    return take_text(self);
}

static u32 *lock_number(struct charger *self, process_id process, u64 address, u32 where)
{
    return map_insert(&self->lock_numbers, (u64[]){ process, address, address ? 0 : where }, NULL);
}

static void charge_wait(struct charger *self, struct account account, const struct sample *sample,
                        stack_id recorded)
{
    const struct profile *profile = self->profile;
    struct wait_traits traits = wait_classify(&self->classifier, profile, sample, recorded);
    account.state = sample_activity(sample);
    account.traits = traits.kind + 4U * traits.blocks_loop;
    struct wait_place place = wait_places_find(&self->places, profile, sample->stack);
    account.where = text_of_place(self, place);
    function_id function = profile->tables->frames.items[place.own ?: place.call].function;
    account.function = profile_identity(profile, function).function;
    if (traits.kind == WAIT_CONTENTION)
        account.lock = *lock_number(self, profile->recording->threads.items[sample->thread].process,
                                    lock_address(sample, traits.futex), account.where);
    bool has_thread = sample->waker_kind == WAKER_THREAD;
    account.other = text_of_thread(self, has_thread ? sample->waker : 0,
                                   has_thread ? "" : waker_name(profile, sample->waker_kind, 0));
    account.traits += 8U * has_thread;
    charge(self, account, sample, sample->weight);
}

static void charge_gil(struct charger *self, struct account account, const struct sample *sample)
{
    enum gil_use use = gil_use_of(sample);
    if (use == GIL_USE_COUNT)
        return;
    charge(self, (struct account){ ACCOUNT_GIL_USE, account.thread, account.context, .state = use },
           sample, sample->weight);
    if (use != GIL_USE_AWAITING)
        return;
    gil_blamer_split(&self->blamer, sample);
    for (size_t i = 0; i < self->blamer.shares.count; i++) {
        const struct gil_row *row = &self->blamer.shares.items[i];
        const char *function = row->holder_function
                                   ? profile_function_title(self->profile, row->holder_function)
                                   : "unknown";
        account.kind = ACCOUNT_GIL_WAIT;
        account.where = text_of_place(self, row->place);
        account.other = text_of_thread(self, row->holder, gil_holder_name(self->profile, row));
        account.held_in = row->holder ? interner_add_text(&self->texts, function) : 0;
        charge(self, account, sample, row->weight);
    }
}

static void write_locks(struct json *json, struct charger *self)
{
    locks_build(&self->locks, self->profile);
    json_key(json, "locks");
    json_begin_array(json);
    for (u32 i = 0; i < self->locks.rows.count; i++) {
        const struct lock_row *row = &self->locks.rows.items[i];
        *lock_number(self, row->process, row->address, text_of_place(self, row->waiters->place)) =
            i + 1;
        json_begin_object(json);
        buffer_printf(&self->text, row->address ? "lock 0x%lx" : "lock", row->address);
        json_put_uint(json, "name", take_text(self));
        if (row->holder_frame)
            profile_line_label(self->profile, row->holder_frame, &self->text);
        json_put_uint(json, "heldIn", take_text(self));
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_charges(struct json *json, struct charger *self, struct page_contexts *contexts)
{
    self->packed = packed_begin(json, "charges");
    scoped(profile_reader_free) struct profile_reader in = profile_read_labelled(self->profile);
    for (struct sample sample; profile_reader_next(&in, &sample);) {
        struct account account = { .thread = sample.thread,
                                   .context = html_number_context(contexts, &in) };
        if (sample.state != STATE_ON_CPU)
            charge_wait(self, account, &sample, in.recorded);
        charge_gil(self, account, &sample);
    }
    for (u32 i = 0; i < self->accounts.count; i++)
        write_charge(self, i);
    packed_end(&self->packed);
    json_put_uint(json, "chargeCount", self->written);
    json_put_uint(json, "step", self->step_us * NS_PER_US);
}

static void write_accounts(struct json *json, const struct charger *self)
{
    struct packed packed = packed_begin(json, "accounts");
    struct cursor in = cursor_over((struct bytes){ (const u8 *)self->accounts.items,
                                                   self->accounts.count * sizeof(struct account) });
    while (cursor_left(&in))
        packed_add(&packed, cursor_u32(&in));
    packed_end(&packed);
    json_put_uint(json, "accountCount", self->accounts.count);

    json_key(json, "texts");
    json_begin_array(json);
    for (u32 id = 0; id < interner_count(&self->texts); id++)
        html_name(json, interner_text(&self->texts, id));
    json_end_array(json);
}

void html_write_waits(struct json *json, const struct page *page)
{
    const struct profile *profile = page->waits;
    if (!profile)
        return;
    scoped(charger_free) struct charger self = {
        .profile = profile,
        .numbers = map_of(struct account, u32),
        .labels = map_of(struct wait_place, u32),
        .lock_numbers = map_of(u64[3], u32),
        .blamer = gil_blamer_new(profile),
    };
    if (profile->counts.samples > SAMPLES_UNMERGED)
        self.step_us = (profile->last_ns - profile->first_ns) / NS_PER_US / MERGED_STEPS;
    json_key(json, "waits");
    json_begin_object(json);
    write_locks(json, &self);
    write_charges(json, &self, page->contexts);
    write_accounts(json, &self);
    json_end_object(json);
}
