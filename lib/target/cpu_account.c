#include "target/cpu_account.h"

#include "base/util.h"

/* The margins grow with the number of payments, as the effect of chance does. All are in periods. */
enum {
    FIRST_OVERDRAFT = 2,
    MAX_MORE_OVERDRAFT = 6,
    PAYMENTS_PER_OVERDRAFT = 32,
    MAX_RESERVE = 3,
    PAYMENTS_PER_RESERVE = 4,
    MAX_INSTALMENTS = 4,
    OVERDUE_PERIODS = 32,
    PERIODS_ON_THEIR_WAY = 2,
};
#define OVERDUE_TIME (250 * MILLISECOND)

void cpu_account_add(struct cpu_account *account, struct cpu_time used)
{
    account->user += used.total - used.system;
    account->system += used.system;
}

int64_t cpu_account_mend_split(struct cpu_account *account, int64_t most, uint64_t period)
{
    int64_t moved = MAX(MIN(account->user - (int64_t)(PERIODS_ON_THEIR_WAY * period), most), 0);
    account->user -= moved;
    account->system += moved;
    return moved;
}

int64_t cpu_account_balance(const struct cpu_account *account, enum cpu_place place)
{
    return (place == PLACE_KERNEL ? 0 : account->user) + (place == PLACE_USER ? 0 : account->system);
}

/* What one place is owed, less what the other has had too much. */
static int64_t net_balance(const struct cpu_account *account, enum cpu_place place)
{
    return MIN(cpu_account_balance(account, place), cpu_account_balance(account, PLACE_EITHER));
}

static uint64_t whole_periods(int64_t time, uint64_t period)
{
    return time > 0 ? (uint64_t)time / period : 0;
}

bool cpu_account_can_pay(const struct cpu_account *account, enum cpu_place place, uint64_t period)
{
    uint64_t periods =
        FIRST_OVERDRAFT + MIN(account->payments / PAYMENTS_PER_OVERDRAFT, (uint64_t)MAX_MORE_OVERDRAFT);
    int64_t overdraft = (int64_t)(CPU_CLOCK_STEP + periods * period);
    /* Sightings in calls are too many as a rule, so they would use all the room that they were given. */
    if (place == PLACE_KERNEL && account->system <= -(int64_t)CPU_CLOCK_STEP)
        return false;
    return net_balance(account, place) > -overdraft;
}

void cpu_account_charge(struct cpu_account *account, enum cpu_place place, uint64_t period, uint64_t weight)
{
    bool is_system = place == PLACE_EITHER ? account->system > account->user : place == PLACE_KERNEL;
    *(is_system ? &account->system : &account->user) -= (int64_t)(weight * period);
    account->payments++;
    account->last_weight = weight;
    account->last_place = place;
}

uint64_t cpu_account_pay(struct cpu_account *account, enum cpu_place place, uint64_t period, uint64_t worth,
                         uint64_t most)
{
    if (!cpu_account_can_pay(account, place, period))
        return 0;
    uint64_t due = whole_periods(cpu_account_balance(account, place), period);
    uint64_t kept = 1 + MIN(account->payments / PAYMENTS_PER_RESERVE, (uint64_t)MAX_RESERVE);
    uint64_t instalments = MIN(1 + account->payments / 2, (uint64_t)MAX_INSTALMENTS);
    uint64_t excess = due > kept ? due - kept : 0;
    uint64_t weight = MAX(1 + (excess + instalments - 1) / instalments, MIN(worth, due));
    weight = MIN(weight, most);
    cpu_account_charge(account, place, period, weight);
    return weight;
}

uint64_t cpu_account_take_system(struct cpu_account *account, uint64_t period)
{
    uint64_t weight = whole_periods(account->system, period);
    account->system -= (int64_t)(weight * period);
    return weight;
}

uint64_t cpu_account_take_overdue(struct cpu_account *account, uint64_t period)
{
    uint64_t taken = 0;
    for (enum cpu_place place = PLACE_USER; place <= PLACE_KERNEL; place++) {
        uint64_t weight = whole_periods(net_balance(account, place), period);
        if (weight < OVERDUE_PERIODS || weight * period < OVERDUE_TIME)
            continue;
        *(place == PLACE_USER ? &account->user : &account->system) -= (int64_t)(weight * period);
        taken += weight;
    }
    return taken;
}

struct cpu_settlement cpu_account_settle(struct cpu_account *account, uint64_t period, bool has_last_sample,
                                         uint64_t noise, int64_t *carry)
{
    struct cpu_settlement settlement = {0};
    account->user += (int64_t)(account->set_aside * period);
    *carry += cpu_account_balance(account, PLACE_EITHER);
    if (has_last_sample) {
        uint64_t held_back =
            1 + MAX_RESERVE + MAX_INSTALMENTS * account->last_weight + CPU_CLOCK_STEP / period;
        int64_t owed = MIN(net_balance(account, account->last_place), *carry);
        settlement.last_sample = MIN(whole_periods(owed, period), held_back);
    }
    *carry -= (int64_t)(settlement.last_sample * period);
    if (whole_periods(*carry, period) > noise)
        settlement.unsampled = whole_periods(*carry, period);
    *carry -= (int64_t)(settlement.unsampled * period);
    *account = (struct cpu_account){0};
    return settlement;
}
