#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/multiplexed_calls.h"
#include "base/util.h"
#include "unit.h"

enum { HIGHEST_NUMBER = 600 };

TEST(every_number_leads_to_a_row_that_its_name_finds)
{
    for (enum call_abi abi = 0; abi < CALL_ABI_COUNT; abi++) {
        int count = 0;
        for (int number = 0; number < HIGHEST_NUMBER; number++) {
            const char *name = system_call_name(abi, number);
            const struct system_call_info *call = system_call_find(name);
            assert_true(!name ||
                        (call && (call->numbers[abi] == number || call->second_32_bit_number == number)));
            count += name != NULL;
        }
        assert_in_range(count, 90, 200);
        assert_null(system_call_name(abi, -1));
    }
    assert_null(system_call_name(system_call_abi(0), 1));
    assert_string_equal(system_call_name(system_call_abi(40), 422), "futex");
}

TEST(numbers_are_those_of_the_systems_headers)
{
    enum call_abi abi = SYS_read == 0 ? CALLS_X86_64 : SYS_read == 63 ? CALLS_AARCH64 : CALLS_ARM;
#define CHECK(name) assert_int_equal(system_call_number(abi, #name), SYS_##name)
    CHECK(futex);
    CHECK(clone);
    CHECK(wait4);
    CHECK(getdents64);
    CHECK(rt_sigsuspend);
    CHECK(recvmmsg);
    CHECK(clock_gettime);
    CHECK(renameat2);
}

TEST(multiplexed_calls_are_unpacked_and_bad_ones_left_alone)
{
    enum { SOCKETCALL = 102, IPC = 117, RECV = 10, SEMTIMEDOP = 4, ADDRESS = 0x1000 };
    static const uint32_t words[] = {5, 0x2000, 64, 0x100};
    struct memory_block block = memory_block_over(ADDRESS, words, sizeof words);
    static const struct {
        int64_t number;
        uint64_t given[6];
        const char *name;
        uint64_t first, fourth;
    } cases[] = {{SOCKETCALL, {RECV, ADDRESS}, "recv", 5, 0x100},
                 {SOCKETCALL, {RECV, ADDRESS + 4}, "recv", UINT32_MAX, UINT32_MAX},
                 {SOCKETCALL, {1000, ADDRESS}, NULL, 1000, 0},
                 {IPC, {1 << 16 | SEMTIMEDOP, 7, 1, 0, ADDRESS}, "semtimedop", 7, 0}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        int64_t number = cases[i].number;
        uint64_t arguments[6];
        memcpy(arguments, cases[i].given, sizeof arguments);
        multiplexed_call_unpack(CALLS_X86, &block.memory, &number, arguments);
        assert_ptr_equal(system_call_find(system_call_name(CALLS_X86, number)),
                         system_call_find(cases[i].name));
        assert_true(arguments[0] == cases[i].first && arguments[3] == cases[i].fourth);
    }
}

TEST(frames_are_known_in_every_spelling)
{
    static const struct {
        const char *frame;
        enum wait_kind wait;
    } cases[] = {{"[futex]", WAIT_LOCK},
                 {"[_newselect]", WAIT_EVENTS},
                 {"__GI___libc_read", WAIT_IO},
                 {"__read_nocancel", WAIT_IO},
                 {"poll@plt", WAIT_EVENTS},
                 {"__clock_nanosleep_time64", WAIT_SLEEP},
                 {"semaphore_timedwait_trap", WAIT_LOCK},
                 {"kevent_qos", WAIT_EVENTS},
                 {"__pselect", WAIT_EVENTS},
                 {"select$DARWIN_EXTSN", WAIT_EVENTS},
                 {"[wait4]", WAIT_NONE}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_non_null(system_call_of_frame(cases[i].frame));
        assert_int_equal(system_call_of_frame(cases[i].frame)->wait, cases[i].wait);
    }
    assert_null(system_call_of_frame("reader"));
    assert_null(system_call_of_frame(""));
    assert_null(system_call_of_frame("a_name_that_is_much_longer_than_that_of_any_system_call"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_number_leads_to_a_row_that_its_name_finds),
        cmocka_unit_test(numbers_are_those_of_the_systems_headers),
        cmocka_unit_test(multiplexed_calls_are_unpacked_and_bad_ones_left_alone),
        cmocka_unit_test(frames_are_known_in_every_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
