#include "tests/support/environment.hpp"

#include <cmath>
#include <numeric>
#include <sys/stat.h>

extern "C" {
#include "base/file.h"
#include "base/json.h"
#include "base/pages.h"
}

using namespace mgs_test;

namespace {

TEST(Json, KeepsTextAsTextAndNumbersExact) {
    char *text = nullptr;
    size_t size = 0;
    mgs_json json{};
    json.stream = open_memstream(&text, &size);
    json.inline_from = 1;
    mgs_json_open(&json, nullptr, '[');
    mgs_json_string(&json, nullptr, "\"%s\\\n\xc3\xa9\xe9");
    mgs_json_number(&json, nullptr, 0.1 + 0.2);
    mgs_json_number(&json, nullptr, INFINITY);
    mgs_json_integer(&json, nullptr, INT64_MAX);
    mgs_json_close(&json, ']');
    std::fclose(json.stream);
    EXPECT_STREQ(text,
                 "[\"\\\"%s\\\\\\u000a\xc3\xa9\\udce9\",0.30000000000000004,null,9223372036854775807]\n");
    std::free(text);
}

TEST(Copy, MovesExactlyTheBytesAtEveryAlignment) {
    std::vector<unsigned> words(60000);
    std::iota(words.begin(), words.end(), 0x01020304);
    const char *from = reinterpret_cast<char *>(words.data());
    for (int offset : {0, 1, 17, 63})
        for (int bytes : {0, 100, 65536, 200001}) {
            std::string copy(bytes + 128, 'x');
            mgs_copy_streaming(&copy[offset], from + 3, bytes);
            EXPECT_TRUE(copy == std::string(offset, 'x') + std::string(from + 3, bytes) +
                                    std::string(128 - offset, 'x'))
                << bytes << " at " << offset;
        }
}

TEST(File, SavingKeepsTheOlderFilesModeAndFollowsLinks) {
    Scratch scratch;
    mgs_error error;
    const std::string target = scratch.write("target", "an older, longer content"),
                      link = scratch.path("link");
    ASSERT_EQ(chmod(target.c_str(), 0600), 0);
    ASSERT_EQ(symlink(target.c_str(), link.c_str()), 0);
    ASSERT_OK(mgs_file_save(link.c_str(), "new", 3, &error));
    struct stat info {};
    ASSERT_EQ(stat(target.c_str(), &info), 0);
    EXPECT_EQ(info.st_mode & 0777, 0600);
    EXPECT_EQ(scratch.read("target"), "new");
    EXPECT_EQ(scratch.entries(), 2);
}

} // namespace
