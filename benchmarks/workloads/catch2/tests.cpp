#ifdef CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>
#else
#include <catch2/catch_all.hpp>
#endif
#include <random>

uint64_t hash(const std::string &text);
int median(const std::vector<int> &numbers);

TEST_CASE("median of three") { REQUIRE(median({3, 1, 2}) == 2); }

TEST_CASE("hash", "[!benchmark]") {
    std::string line(1000, 'a');
    std::string page(100000, 'a');
    BENCHMARK("line") { return hash(line); };
    BENCHMARK("page") { return hash(page); };
}

TEST_CASE("median", "[!benchmark]") {
    std::mt19937 random(1);
    std::vector<int> numbers(20000);
    for (int &number : numbers) number = random();
    BENCHMARK("shuffled") { return median(numbers); };
}
