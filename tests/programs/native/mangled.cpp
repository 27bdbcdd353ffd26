#include <stdexcept>
#include <vector>

#include "common.h"

namespace geometry
{
template <typename Number> struct Mesh {
    FRAME void refine(const std::vector<Number> &, int) const
    {
        burn(0.2);
    }
};
} // namespace geometry

FRAME void thrower()
{
    throw std::runtime_error("thrown");
}

int main()
{
    geometry::Mesh<float>().refine({}, 1);
    for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + 0.2; seconds(CLOCK_THREAD_CPUTIME_ID) < end;) {
        try {
            thrower();
        } catch (const std::runtime_error &) {
        }
    }
    return 0;
}
