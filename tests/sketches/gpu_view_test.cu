#include "view_cases.hpp"

TEST_CASE("views in kernels agree with batch calls", "[sketch]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  check_views<std::int16_t>(s);
  check_views<double>(s);
}
