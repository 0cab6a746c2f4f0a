// Annotated with ITT alone. It knows nothing of stackline.
#include <ittnotify.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

#include "work.h"

WORK_FUNCTION(work_in_task, 100)
WORK_FUNCTION(work_outside, 50)

static __itt_domain *early;

static void task(__itt_domain *domain, const char *name)
{
    __itt_task_begin(domain, __itt_null, __itt_null, __itt_string_handle_create(name));
}

static void *finish_upload(void *id)
{
    __itt_task_end_overlapped(early, *(__itt_id *)id);
    task(early, "on a thread");
    __itt_task_end(early);
    return NULL;
}

static void tasks(__itt_string_handle *early_name)
{
    __itt_task_begin(early, __itt_null, __itt_null, early_name);
    __itt_domain *late = __itt_domain_create("late"), *off = __itt_domain_create("off");
    for (int i = 0; i < 3; i++) {
        task(late, "inner");
        __itt_task_end(late);
    }
    __itt_metadata_str_add(early, __itt_null, __itt_string_handle_create("file"), "a.txt...", 5);
    __itt_task_begin_ex(early, NULL, 1, __itt_null, __itt_null, early_name);
    __itt_task_end_ex(early, NULL, 2);
    work_in_task();
    __itt_task_end(__itt_domain_create("early"));
    work_outside();
    __itt_task_end(early); // One too many.

    if (off)
        off->flags = 0;
    task(off, "switched off");
    __itt_task_end(off);
}

static void others(void)
{
    __itt_id id = __itt_id_make(&id, 1);
    __itt_task_begin_overlapped(early, id, __itt_null, __itt_string_handle_create("upload"));
    __itt_region_begin(early, id, __itt_null, __itt_string_handle_create("region"));
    pthread_t thread;
    pthread_create(&thread, NULL, finish_upload, &id);
    pthread_join(thread, NULL);
    __itt_region_end(early, id);

    __itt_domain *frames = __itt_domain_create("frames");
    __itt_event event = __itt_event_create("event...", 5);
    for (int i = 0; i < 2; i++) {
        __itt_frame_begin_v3(frames, NULL);
        (void)(__itt_event_start(event));
        (void)(__itt_event_end(event));
        __itt_frame_end_v3(frames, NULL);
    }
    __itt_marker(early, __itt_null, __itt_string_handle_create("marker"), __itt_scope_track);
}

static void counters(__itt_counter items)
{
    __itt_counter_inc(items);
    __itt_counter_inc_delta(items, 10);
    __itt_counter_dec_delta(items, 4);
    __itt_counter level = __itt_counter_create_typed("level", "early", __itt_metadata_s16);
    __itt_counter_set_value(level, &(int16_t){ -3 });
    __itt_counter share = __itt_counter_create_typed("share", NULL, __itt_metadata_float);
    __itt_counter_set_value(share, &(float){ 0.25F });
    __itt_counter_inc_delta_v3(early, __itt_string_handle_create("named"), 5);
    __itt_counter_dec_v3(early, __itt_string_handle_create("named"));
}

int main(void)
{
    // These three are made before ITT has loaded the collector.
    early = __itt_domain_create("early");
    __itt_string_handle *name = __itt_string_handle_create("outer");
    __itt_counter items = __itt_counter_create("items", "early");
    tasks(name);
    others();
    counters(items);
    puts("done");
}
