// usage: string_map ENTRIES ROUNDS
//
// Fills a std::map of strings and empties it again. Prints the seconds that it took.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long entries = atol(argv[1]), rounds = atol(argv[2]);
    auto start = std::chrono::steady_clock::now();
    for (long round = 0; round < rounds; round++) {
        std::map<std::string, std::string> map;
        for (long i = 0; i < entries; i++)
            map["a key that is not short " + std::to_string(i * 7919 % entries)].assign(40, 'x');
    }
    std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    fprintf(stderr, "took %f\n", took.count());
    return 0;
}
