/* The unwinder ends on any memory: random stacks, over this program's real code and tables. */
#include "unit.h"

#include "base/clock.h"
#include "base/random.h"
#include "target/linux/proc/process.h"
#include "unwind/unwinder.h"

enum { WORDS = 512, ROUNDS = 1500, CODE_POINTS = 150 };

TEST(every_walk_ends_with_frames_in_real_code)
{
    struct linux_process self;
    linux_process_init(&self, getpid(), procfs_open_process(getpid()));
    assert_true(linux_process_load_image(&self));
    struct module_set *modules = module_set_create(NULL);
    struct space *space = space_create(&self.process, modules);
    struct unwinder *unwinder = unwinder_create(space, &(struct unwinder_options){0});

    uint64_t seed = 1, code[CODE_POINTS], words[WORDS], base = 1 << 20;
    const struct region *regions[] = {space_find(space, (uintptr_t)unwinder_walk),
                                      space_find(space, (uintptr_t)getpid)};
    for (size_t i = 0; i < CODE_POINTS; i++) {
        const struct region *region = regions[i % ARRAY_SIZE(regions)];
        uint64_t callee;
        /* Return addresses lead on, so most are those. */
        do
            code[i] = region->start + random_below(&seed, region->end - region->start);
        while (i % 5 && !self.process.arch->follows_call(&self.process.memory, code[i], &callee));
    }

    struct memory_block stack = memory_block_over(base, words, sizeof words);
    struct walk walk = {0};
    size_t deepest = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < WORDS; i++) {
            uint64_t choices[] = {code[random_below(&seed, CODE_POINTS)],
                                  base + 8 * random_below(&seed, WORDS), random_next(&seed)};
            words[i] = choices[random_below(&seed, 1 + (unsigned)round % ARRAY_SIZE(choices))];
        }
        struct registers registers = {.pc = code[random_below(&seed, CODE_POINTS)]};
        for (unsigned number = 0; number < REGISTER_COUNT && round % 4; number++)
            registers_set(&registers, number, words[number]);
        registers_set(&registers, self.process.arch->stack_pointer, base);
        unwinder_walk(unwinder, &registers, &stack.memory, clock_now(), &walk);
        assert_in_range(walk.frames.count, 1, WORDS + 1);
        vector_for_each (frame, &walk.frames)
            assert_non_null(space_find(space, frame->pc));
        deepest = MAX(deepest, walk.frames.count);
    }
    assert_true(deepest > 5);
    vector_deinit(&walk.frames);
    unwinder_destroy(unwinder);
    space_destroy(space);
    module_set_destroy(modules);
    linux_process_deinit(&self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_walk_ends_with_frames_in_real_code)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
