// Both sides go to the owners of their keys, with their row numbers.
#include <bykey/mpi/groups.hpp>

#include "delivery.hpp"
#include "kernels.hpp"

namespace bykey::mpi {

using namespace detail;

join_result inner_join(const stream& s, const team& ranks, const key_columns& left,
                       const key_columns& right) {
  return collective::run("inner_join", ranks, [&](collective& call) {
    if (call.state.size == 1) return join(s, left, right);
    check_keys(call, s, "left", left);
    check_keys(call, s, "right", right);
    if (left.types() != right.types()) fail(call.name, "left and right have different types");

    const auto numbered = [&](const key_columns& keys) {
      return deliver(call, s, keys, {}, call.checkpoint(keys.rows()).before);
    };
    const delivery lefts = numbered(left);
    const delivery rights = numbered(right);
    join_result pairs = join(s, columns_in(lefts.keys), columns_in(rights.keys));
    look_up_rows(s, pairs.left, lefts.row_numbers.view());
    look_up_rows(s, pairs.right, rights.row_numbers.view());
    return pairs;
  });
}

}  // namespace bykey::mpi
