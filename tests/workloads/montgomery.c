// Spends its time in OpenSSL's Montgomery multiplication, at sizes that choose each of its
// routines.
#include <stddef.h>

#include "odd_code.h"

void *BN_new(void), *BN_CTX_new(void);
int BN_rand(void *number, int bits, int top, int bottom);
int BN_mod_exp_mont_consttime(void *, void *, void *, void *, void *, void *);

static FRAME void power(int bits)
{
    static void *result, *base, *exponent, *modulus, *context;
    if (!context) {
        result = BN_new(), base = BN_new(), exponent = BN_new(), modulus = BN_new();
        context = BN_CTX_new();
    }
    BN_rand(base, bits - 2, 0, 0);
    BN_rand(exponent, bits, 0, 0);
    BN_rand(modulus, bits, 0, 1);
    BN_mod_exp_mont_consttime(result, base, exponent, modulus, context, NULL);
    KEEP_FRAME();
}

int main(void)
{
    static const int sizes[] = { 256, 521, 768, 1088, 2048 };
    for (size_t i = 0; goes_on(); i++)
        power(sizes[i % 5]);
    return 0;
}
