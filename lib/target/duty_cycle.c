#include "target/duty_cycle.h"

#include "base/clock.h"
#include "base/util.h"

/* A burst that costs no more than this is counted exactly. */
#define MAX_ALLOWANCE ((int64_t)(50 * MILLISECOND))
#define WINDOW_ALLOWANCE ((int64_t)(2 * MILLISECOND))
enum { COST_PERCENT = 4, LEAST_OWN_WORK_PERCENT = 2, ROUGH_OWN_WORK_PERCENT = 40 };

struct duty_cycle duty_cycle_start(uint64_t hit_cost, uint64_t now)
{
    return (struct duty_cycle){
        .hit_cost = MAX(hit_cost, UINT64_C(1)), .allowance = MAX_ALLOWANCE, .time = now};
}

bool duty_cycle_is_due(struct duty_cycle *cycle, uint64_t now, uint64_t hits)
{
    cycle->allowance += (int64_t)((now - cycle->time) * COST_PERCENT / 100);
    cycle->allowance = MIN(cycle->allowance, MAX_ALLOWANCE) - (int64_t)(hits * cycle->hit_cost);
    cycle->time = now;
    return cycle->is_paused ? cycle->allowance >= WINDOW_ALLOWANCE : cycle->allowance < 0;
}

void duty_cycle_switch(struct duty_cycle *cycle, struct duty_reading reading)
{
    double used = (double)(reading.cpu_time - MIN(reading.cpu_time, cycle->switched_at.cpu_time));
    if (cycle->is_paused) {
        cycle->unwatched += cycle->rate * used;
        cycle->portion = cycle->unwatched / (double)MAX(cycle->window_hits, UINT64_C(1));
    } else {
        uint64_t hits = reading.hits - MIN(reading.hits, cycle->switched_at.hits);
        double own_work = MAX(used - (double)(hits * cycle->hit_cost), used * LEAST_OWN_WORK_PERCENT / 100);
        cycle->rate = own_work > 0 ? (double)hits / own_work : 0;
        cycle->is_rough |= own_work < used * ROUGH_OWN_WORK_PERCENT / 100;
        /* The first window had the whole allowance, so it says nothing of the length of the next. */
        cycle->window_hits = cycle->has_paused ? hits : (uint64_t)WINDOW_ALLOWANCE / cycle->hit_cost;
        cycle->has_paused = true;
    }
    cycle->is_paused = !cycle->is_paused;
    cycle->switched_at = reading;
}

double duty_cycle_take_scale(struct duty_cycle *cycle)
{
    double taken = MIN(cycle->portion, cycle->unwatched);
    cycle->unwatched -= taken;
    return 1 + taken;
}
