// Every macro of the header, as C or as C++.
#include <stackline.h>
#include <stdio.h>

static int evaluated;

static int value(void)
{
    return ++evaluated;
}

int main(void)
{
    STACKLINE_ZONE("app", "outer");
    STACKLINE_ZONE_TEXT("%d", value());
    STACKLINE_ZONE_AS(second, "app", "second", 0x112233);
    {
        STACKLINE_ZONE_COLOR("app", "inner", 0xff0000);
        STACKLINE_MARK("app", "mark");
        STACKLINE_COUNTER("app", "counter", value());
    }
    struct stackline_block block;
    stackline_block_begin(&block, stackline_event_create("app", "made", "f", "f.c", 1, 0));
    stackline_block_end(&block);
    printf("%d\n", evaluated);
    return 0;
}
