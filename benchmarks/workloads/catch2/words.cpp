#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

// Each function is run through this, so that one edit slows them all.
template <class Function> static auto run(Function function) {
    return function();
}

__attribute__((noipa)) static uint64_t hash_once(const std::string &text) {
    uint64_t hash = 14695981039346656037u;
    for (unsigned char letter : text) hash = (hash ^ letter) * 1099511628211u;
    return hash;
}

__attribute__((noipa)) static int median_once(std::vector<int> numbers) {
    std::sort(numbers.begin(), numbers.end());
    return numbers[numbers.size() / 2];
}

uint64_t hash(const std::string &text) {
    return run([&] { return hash_once(text); });
}

int median(const std::vector<int> &numbers) {
    return run([&] { return median_once(numbers); });
}
