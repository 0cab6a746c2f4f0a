// Templates, lambdas and file-local classes, much of it inlined.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

namespace geometry
{
template <class T> struct Box {
    T side;
    __attribute__((noinline)) T area(int times) const
    {
        return side * side * times;
    }
};
} // namespace geometry

namespace
{
volatile int sink;

struct Counter {
    __attribute__((always_inline)) void bump()
    {
        sink = sink + 1;
    }
};
} // namespace

int main(int argc, char **argv)
{
    std::vector<std::string> words(argv, argv + argc);
    std::sort(words.begin(), words.end(), [](auto &a, auto &b) { return a.size() < b.size(); });
    std::map<std::string, int> counts;
    for (auto &word : words)
        counts[word] += geometry::Box<long>{ argc }.area(argc);
    Counter().bump();
    return counts.empty();
}
