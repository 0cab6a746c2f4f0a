// As known.c, with C++'s ways to allocate.
#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

#define SITE __attribute__((noipa)) static

static void *volatile sink;

SITE void churn(size_t size, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sink = std::vector<char>(size).data();
}

SITE void keep(size_t size, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sink = std::make_unique<char[]>(size).release();
}

SITE void large(size_t size, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sink = operator new(size, std::align_val_t(32));
}

SITE void spike(size_t size, size_t count)
{
    void **list = nullptr;
    for (size_t i = 0; i < count; i++) {
        void **block = new (std::nothrow) void *[size / sizeof(void *)];
        *block = list;
        sink = list = block;
    }
    for (void **next; list; list = next) {
        next = static_cast<void **>(*list);
        delete[] list;
    }
}

int main(int argc, char **argv)
{
    void (*const sites[])(size_t, size_t) = { churn, keep, large, spike };
    for (int i = 0; i < 4 && 2 * i + 2 < argc; i++)
        sites[i](strtoul(argv[2 * i + 1], nullptr, 10), strtoul(argv[2 * i + 2], nullptr, 10));
    return 0;
}
