// The kernels of the default layouts.
#include "core/table_backends.hpp"
#include "cuda/table_partitioned.cuh"

namespace bykey::detail::gpu {

const table_engine& default_engine(table_form form) {
  using enum table_form;
  switch (form) {
    case set32: return make_engine<set32>();
    case set64: return make_engine<set64>();
    case map32: return make_engine<map32>();
    case map64: return make_engine<map64>();
    case rows: break;
  }
  return custom_engine<default_layout<rows, true>>();
}

}  // namespace bykey::detail::gpu
