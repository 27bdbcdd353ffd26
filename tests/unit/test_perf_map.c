#include <string.h>

#include "base/random.h"
#include "runtime/perf_map/parser.h"
#include "unit.h"

#define AUTO_PARSER CLEANUP(perf_map_parser_deinit) struct perf_map_parser

static void feed(struct perf_map_parser *parser, const char *text)
{
    assert_true(perf_map_parse(parser, text, strlen(text)));
}

static const char *name_at(const struct perf_map_parser *parser, uint64_t address)
{
    const struct code_entry *entry = code_table_find(&parser->table, address);
    return entry ? string_table_get(&parser->table.names, entry->name) : "-";
}

TEST(every_spelling_is_read_in_pieces_of_any_size)
{
    const char *text = "1000 10 plain\n"
                       "0x0000000000002000 0x0000000000000010 padded name(int, long) 7\n"
                       "\n \r\n"
                       "0X3ABC 1F upper\r\n"
                       "  4000\t10 \t tabs \n"
                       "5000 10\n5000 zz bad\n-5000 10 bad\n10000000000005000 10 overflow\n"
                       "6000 0 empty\nffffffffffffff00 200 wraps\n7000 ffffffffffff huge\n"
                       "8000 10 cut sho";
    for (size_t piece = 1; piece <= strlen(text); piece++) {
        AUTO_PARSER parser = {0};
        for (size_t at = 0; at < strlen(text); at += piece)
            perf_map_parse(&parser, text + at, MIN(piece, strlen(text) - at));
        assert_int_equal(parser.table.entries.count, 4);
        assert_string_equal(name_at(&parser, 0x100f), "plain");
        assert_string_equal(name_at(&parser, 0x1010), "-");
        assert_string_equal(name_at(&parser, 0x2000), "padded name(int, long) 7");
        assert_string_equal(name_at(&parser, 0x3abc + 0x1e), "upper");
        assert_string_equal(name_at(&parser, 0x4000), "tabs");
        feed(&parser, "rt\n");
        assert_string_equal(name_at(&parser, 0x8000), "cut short");
    }
}

TEST(the_tiers_of_a_function_share_one_name)
{
    static const struct {
        const char *written, *shown;
        enum perf_map_writer writer;
    } names[] = {
        {"JS:~fib /a.js:1:13", "fib /a.js:1:13", WRITER_V8},
        {"JS:^fib /a.js:1:13", "fib /a.js:1:13", WRITER_V8},
        {"JS:+fib /a.js:1:13", "fib /a.js:1:13", WRITER_V8},
        {"JS:*'fib /a.js:1:13", "fib /a.js:1:13", WRITER_V8},
        {"LazyCompile:*fib /a.js:1", "fib /a.js:1", WRITER_V8},
        {"InterpretedFunction:fib /a.js:1", "fib /a.js:1", WRITER_V8},
        {"JS:~ /a.js:1:1", "(anonymous) /a.js:1:1", WRITER_V8},
        {"void [a] P::M(string[])[QuickJitted]", "void [a] P::M(string[])", WRITER_DOTNET},
        {"void [a] P::M(string[])[OptimizedTier1OSR]", "void [a] P::M(string[])", WRITER_DOTNET},
        {"Script:Update (int)", "Script:Update (int)", WRITER_OTHER},
        {"Demo:Run (int[])", "Demo:Run (int[])", WRITER_OTHER},
        {"(null)", "(trampoline)", WRITER_OTHER},
    };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        AUTO_PARSER parser = {0};
        feed(&parser, "1000 10 ");
        feed(&parser, names[i].written);
        feed(&parser, "\n");
        assert_string_equal(name_at(&parser, 0x1000), names[i].shown);
        assert_int_equal(parser.writer, names[i].writer);
        assert_int_equal(parser.table.entries.items[0].breaks_frame_chain,
                         strstr(names[i].written, "OSR") != NULL);
    }
}

TEST(an_endless_line_is_cut_and_the_next_is_read)
{
    AUTO_PARSER parser = {0};
    feed(&parser, "1000 10 ");
    for (int i = 0; i < 10000; i++)
        feed(&parser, "0123456789");
    feed(&parser, "\n2000 10 next\n");
    assert_int_equal(strlen(name_at(&parser, 0x1000)), PERF_MAP_MAX_LINE - strlen("1000 10 "));
    assert_string_equal(name_at(&parser, 0x2000), "next");
}

TEST(the_newest_entry_wins_as_in_a_linear_search)
{
    uint64_t seed = 7;
    CLEANUP(code_table_deinit) struct code_table table = {0};
    for (int i = 0; i < 3000; i++) {
        uint64_t size = 1 + random_below(&seed, UINT64_C(1) << random_below(&seed, 19));
        code_table_add(&table, random_below(&seed, 1 << 21), size, "f");
        const struct code_entry *near = &table.entries.items[random_below(&seed, table.entries.count)];
        uint64_t address = near->start - 1 + random_below(&seed, near->size + 2);
        const struct code_entry *expected = NULL;
        vector_for_each (entry, &table.entries)
            expected = address - entry->start < entry->size ? entry : expected;
        assert_ptr_equal(code_table_find(&table, address), expected);
    }
}

/* What keeps loading linear: no order of entries makes a cell's list long. */
TEST(lists_stay_short_under_any_reuse)
{
    CLEANUP(code_table_deinit) struct code_table table = {0};
    for (uint64_t i = 0; i < 20000; i++) {
        code_table_add(&table, 0x1000, 0x20, "same");
        code_table_add(&table, (1 << 30) + i, 1 << 29, "sliding");
        code_table_add(&table, (UINT64_C(1) << 40) - 32 * i, 32, "descending");
    }
    map_for_each (cell, &table.cells) {
        unsigned length = 0;
        for (uint32_t next = (uint32_t)cell->value; next; next = table.links.items[next - 1].next)
            length++;
        assert_in_range(length, 1, 80);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_is_read_in_pieces_of_any_size),
        cmocka_unit_test(the_tiers_of_a_function_share_one_name),
        cmocka_unit_test(an_endless_line_is_cut_and_the_next_is_read),
        cmocka_unit_test(the_newest_entry_wins_as_in_a_linear_search),
        cmocka_unit_test(lists_stay_short_under_any_reuse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
