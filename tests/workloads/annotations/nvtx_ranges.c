// Annotated with NVTX alone. It prints what its pushes and pops return.
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

WORK_FUNCTION(work_in_range, 100)
WORK_FUNCTION(work_outside, 50)
WORK_FUNCTION(work_in_second, 50)

static void *end_range(void *id)
{
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    return NULL;
}

static void nested(void)
{
    printf("%d ", nvtxRangePushA("outer"));
    printf("%d ", nvtxRangePushW(L"wide é€😀"));
    printf("%d ", nvtxRangePop());
    work_in_range();
    printf("%d ", nvtxRangePop());
    work_outside();
    printf("%d\n", nvtxRangePop());
}

static void crossed(void)
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    nvtxEventAttributes_t second = {
        .version = NVTX_VERSION,
        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
        .colorType = NVTX_COLOR_ARGB,
        .color = 0xff00ff00,
        .payloadType = NVTX_PAYLOAD_TYPE_INT32,
        .payload.iValue = -42,
        .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
        .message.registered = nvtxDomainRegisterStringA(domain, "second"),
    };
    nvtxRangePushA("first");
    nvtxDomainRangePushEx(domain, &second);
    nvtxRangePop();
    work_in_second();
    nvtxDomainRangePop(domain);
    nvtxDomainDestroy(domain);
}

static void careless(void)
{
    nvtxMarkA(NULL);
    nvtxRangePushEx(NULL);
    nvtxRangePop();
    nvtxRangeEnd(12345);
    for (int i = 0; i < 300; i++)
        nvtxRangePushA("deep");
    for (int i = 0; i < 300; i++)
        nvtxRangePop();
}

int main(void)
{
    nested();
    crossed();
    careless();
    nvtxMarkA("mark");
    nvtxRangeId_t id = nvtxRangeStartA("upload");
    pthread_t thread;
    pthread_create(&thread, NULL, end_range, &id);
    pthread_join(thread, NULL);

    fflush(stdout);
    if (fork() == 0) {
        nvtxRangeEnd(nvtxRangeStartA("in a child"));
        _exit(0);
    }
    wait(NULL);
}
