#include <stdio.h>
#include <sys/syscall.h>

#include "base/system_calls.h"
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
        cmocka_unit_test(frames_are_known_in_every_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
