// What makes a file pass for CPython 3.MINOR.
#define HEX_VERSION (3 << 24 | MINOR << 16 | 0xf0)
#define TEXT(number) #number
#define VERSION_TEXT(minor) "3." TEXT(minor) ".1"

void outside(const void *);
const char *Py_GetVersion(void);
void *PyInterpreterState_Head(void);
int _PyEval_EvalFrameDefault(int n);
__attribute__((cold)) void rarely(const char *);

char PyCode_Type[8];
static void *volatile interpreters;

#if MINOR >= 11
const unsigned long Py_Version = HEX_VERSION;
__attribute__((section(".PyRuntime"))) unsigned long _PyRuntime[80] = {
    MINOR >= 13 ? 0x7970677562656478 : 0, // "xdebugpy"
    HEX_VERSION,
};
#endif

const char *Py_GetVersion(void)
{
    return VERSION_TEXT(MINOR);
}

void *PyInterpreterState_Head(void)
{
    return interpreters;
}

int _PyEval_EvalFrameDefault(int n)
{
    outside(&n);
    if (n == 3)
        rarely("gc: collecting generation %d...\n");
    return n;
}
