// A command line for tests that call the program's entry points.
#pragma once

#include <cstring>
#include <string>
#include <utility>

namespace mgs_test {

// Splits at spaces.
struct Words {
    explicit Words(std::string line) : text(std::move(line)) {
        char *rest = text.data();
        while (char *word = strtok_r(rest, " ", &rest))
            words[count++] = word;
    }
    std::string text;
    char *words[64] = {};
    int count = 0;
};

} // namespace mgs_test
