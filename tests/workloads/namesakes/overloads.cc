// Of each pair of namesakes, the first works for 30 ms and the second for 90.
#include "spin.h"

#define APART __attribute__((noinline))
#define INLINED inline __attribute__((always_inline))

APART void work(int)
{
    SPIN(30);
}

APART void work(double)
{
    SPIN(90);
}

struct Cart {
    APART void total()
    {
        SPIN(30);
    }
    APART void total() const
    {
        SPIN(90);
    }
};

template <class T> APART void fill(T)
{
    SPIN(sizeof(T) == 4 ? 30 : 90);
}

static INLINED void both(int)
{
    SPIN(15);
}

static INLINED void both(char)
{
    SPIN(90);
}

static void (*volatile both_apart)(int) = both;

int main()
{
    work(1);
    work(1.0);
    Cart cart;
    cart.total();
    static_cast<const Cart &>(cart).total();
    fill(1);
    fill(1.0);
    both(1);
    both_apart(1);
    both('a');
    [] { SPIN(30); }();
    [] { SPIN(90); }();
}
