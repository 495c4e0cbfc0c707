#include <bykey/cuda/combine.cuh>

#include "core/table_backends.hpp"

namespace bykey::detail::gpu {

void complete_combiner(combiner& erased, operation which, element_type element) {
  visit_number_type(element, [&]<class T>(T) {
    visit_operator(which,
                   [&]<class Operator>(Operator) { complete_combiner<T, Operator>(erased); });
  });
}

}  // namespace bykey::detail::gpu
