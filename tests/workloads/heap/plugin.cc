#include <cstdlib>
#include <new>

char *volatile kept;

// An allocation that throws must not keep later ones from being counted.
extern "C" void by_plugin(std::size_t size)
{
    if (!getenv("NEW_CANNOT_THROW")) {
        try {
            kept = new char[size << 40];
            abort();
        } catch (const std::bad_alloc &) {
        }
    }
    for (int i = 0; i < 3; i++)
        kept = new char[size];
    delete[] kept;
    kept = nullptr;
}
