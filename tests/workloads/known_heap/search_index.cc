// Indexes generated documents with the standard containers, and leaks its cache.
#include <algorithm>
#include <cstdio>
#include <deque>
#include <map>
#include <random>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

#define STEP __attribute__((noipa)) static

using Documents = std::vector<std::string>;
using Index = std::unordered_map<std::string, std::vector<long>>;

STEP Documents step_load()
{
    std::mt19937 chance(1);
    Documents documents(3000);
    for (auto &text : documents) {
        for (int i = 0; i < 40; i++)
            text += "a_rather_long_word_" + std::to_string(chance() % 30000) + " ";
    }
    return documents;
}

STEP Index step_index(const Documents &documents)
{
    Index index;
    for (size_t i = 0; i < documents.size(); i++) {
        std::istringstream words(documents[i]);
        for (std::string word; words >> word;)
            index[word].push_back(static_cast<long>(i));
    }
    return index;
}

STEP size_t step_cache(const Documents &documents)
{
    auto *cache = new std::deque<std::string>;
    for (size_t i = 0; i < documents.size(); i += 3)
        cache->push_back(documents[i]);
    return cache->size();
}

STEP size_t step_rank(const Index &index)
{
    std::multimap<size_t, std::string> ranks;
    for (const auto &[word, places] : index)
        ranks.emplace(places.size(), word);
    return ranks.size();
}

int main()
{
    Documents documents = step_load();
    Index index = step_index(documents);
    size_t cached = step_cache(documents);
    printf("%zu %zu\n", cached, step_rank(index));
}
