// Functions that -e call: must find by their plain names, each called a known number of times.
#define frame __attribute__((noinline, noipa))

static volatile int sink;

namespace shop
{
struct Cart {
    frame int total()
    {
        return sink;
    }
    frame int total(int tax)
    {
        return sink + tax;
    }
    frame int subtotal()
    {
        return sink + 1;
    }
    frame int operator[](int index)
    {
        return sink - index;
    }
};
} // namespace shop

frame static int helper(int value)
{
    return sink * value;
}

int main()
{
    shop::Cart cart;
    for (int i = 0; i < 7; i++)
        sink = (i < 2 ? cart.total() : 0) + (i < 3 ? cart.total(i) : 0) + (i < 5 ? helper(i) : 0) +
               cart[i] + cart.subtotal();
}
