#include "unit.h"

#include <string.h>

#include "base/map.h"
#include "base/random.h"
#include "base/reader.h"
#include "base/text.h"

TEST(map_agrees_with_an_array)
{
    enum { KEYS = 500 };
    uint64_t expected[KEYS] = {0}, seed = 1;
    struct map map = {0};
    for (int round = 0; round < 100000; round++) {
        size_t index = random_below(&seed, KEYS);
        uint64_t key = (uint64_t)index - 1; /* The first is MAP_NO_KEY. */
        const uint64_t *found = map_find(&map, key);
        assert_int_equal(found ? *found : 0, expected[index]);
        expected[index] = random_below(&seed, 3);
        if (expected[index])
            *map_slot(&map, key) = expected[index];
        else
            map_remove(&map, key);
    }
    size_t visited = 0;
    map_for_each (entry, &map) {
        assert_int_equal(entry->value, expected[entry->key + 1]);
        visited++;
    }
    assert_int_equal(visited, map.count);
    map_deinit(&map);
}

TEST(reader_fails_for_good_past_the_end)
{
    struct reader reader = reader_over("\xe5\x8e\x26\x7f\x01\x02\x03", 7);
    assert_int_equal(reader_uleb128(&reader), 624485);
    assert_int_equal(reader_sleb128(&reader), -1);
    assert_true(reader_slice(&reader, 4, UINT64_MAX).failed);
    assert_int_equal(reader_u32(&reader), 0);
    assert_int_equal(reader_u8(&reader), 0);
    assert_true(reader.failed);
}

TEST(printable_text_has_no_controls_or_bad_bytes)
{
    const char *input = "a\x1b[\xff\xc3\xa9\xed\xa0\x80\xc2\x9b\xe2\x82";
    AUTO_TEXT text = {0};
    text_append_printable(&text, input, strlen(input));
    assert_string_equal(text.data, "a\uFFFD[\uFFFD\u00e9\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(reader_fails_for_good_past_the_end),
        cmocka_unit_test(printable_text_has_no_controls_or_bad_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
