// Each line that says KEPT is in a function that runs, and each that says HIDDEN is not.
#include <ctime>

namespace shop
{
const char *volatile token = "HIDDEN constant";

static long spin(long until_ms)
{
    volatile long sum = 1'000; // KEPT
    while (clock() < until_ms * (CLOCKS_PER_SEC / 1000)) {
        for (int i = 0; i < 100000; i++)
            sum = sum + i;
    }
    return sum;
}

// HIDDEN comment beside code that runs before main.
long early = spin(60) + 1;
const char *volatile key = "HIDDEN beside an initialiser";

struct Implicit {
    const char *password = "HIDDEN member of a class with an implicit constructor";
    long value = spin(120);
};

template <typename T> struct Cart {
    const char *pin = "HIDDEN member";
    T first, second;

    Cart(T start) : first{ start }, second{ start }
    {
        first = spin(180);
        token = R"x(KEPT " })x";
    }
    void unused()
    {
        token = "HIDDEN method";
    }
    T operator()(T until) const
    {
        T sum = spin(until);
        return sum + 1; // KEPT operator
    }
    const char *last = "HIDDEN last member";
};
} // namespace shop

int main()
{
    shop::Implicit implicit;
    shop::Cart<long> cart(implicit.value);
    return cart(240) == -1;
}
