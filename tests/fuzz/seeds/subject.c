// Compiled into seeds. It is never run, and has one of each thing that unwinding or naming minds.
void outside(void *);
int mangled(int n) __asm__("_ZN5shape4areaIiEET_S1_");
int with_alloca(int n);
int realigned(int n);
int with_table(int n);

static inline int square(int n)
{
    outside(&n);
    return n * n;
}

static inline int twice(int n)
{
    return square(n) + square(n + 1);
}

int mangled(int n)
{
    if (__builtin_expect(n < 0, 0))
        __builtin_trap();
    return twice(n);
}

int with_alloca(int n)
{
    outside(__builtin_alloca((unsigned)n));
    return mangled(n);
}

int realigned(int n)
{
    _Alignas(64) char block[64];
    outside(block);
    outside(__builtin_alloca((unsigned)n));
    return n;
}

int with_table(int n)
{
    switch (n) {
    case 0:
        return with_alloca(3);
    case 1:
        return realigned(5) + 1;
    case 2:
        return mangled(7) * 3;
    case 3:
        return 11;
    case 4:
        return with_table(n - 1) - 2;
    default:
        return 0;
    }
}
