// Teams of ranks, sharded tables and their join. Nothing here links to MPI: a Python object that
// calls mpi4py moves the bytes.
#include <bykey/mpi/groups.hpp>
#include <bykey/mpi/sharded_table.hpp>

#include "bindings.hpp"
#include "names.hpp"
#include "shared.hpp"

namespace bykey::python {
namespace {

class python_transport final : public mpi::transport {
 public:
  explicit python_transport(nb::handle channel)
      : keeper_{keep_alive(channel)},
        channel_{channel},
        rank_{nb::cast<int>(channel.attr("rank"))},
        size_{nb::cast<int>(channel.attr("size"))},
        is_cuda_aware_{nb::cast<bool>(channel.attr("is_cuda_aware"))} {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  bool is_cuda_aware() const override { return is_cuda_aware_; }
  bool is_open() const override {
    const nb::gil_scoped_acquire gil;
    return nb::cast<bool>(channel_.attr("is_open")());
  }

  void all_gather(const void* mine, void* all, std::size_t bytes) override {
    const nb::gil_scoped_acquire gil;
    channel_.attr("all_gather")(address(mine), address(all), bytes);
  }
  void broadcast(void* data, std::size_t bytes, int root) override {
    const nb::gil_scoped_acquire gil;
    channel_.attr("broadcast")(address(data), bytes, root);
  }
  void exchange(std::span<const mpi::message> sends,
                std::span<const mpi::message> receives) override {
    const nb::gil_scoped_acquire gil;
    channel_.attr("exchange")(listed(sends), listed(receives));
  }

 private:
  static std::uintptr_t address(const void* data) { return reinterpret_cast<std::uintptr_t>(data); }
  static nb::list listed(std::span<const mpi::message> messages) {
    nb::list all;
    for (const auto& [peer, data, bytes] : messages) {
      all.append(nb::make_tuple(peer, address(data), bytes));
    }
    return all;
  }

  std::shared_ptr<const void> keeper_;
  nb::handle channel_;
  int rank_;
  int size_;
  bool is_cuda_aware_;
};

void make_team(mpi::team* self, nb::handle channel, std::uint64_t seed, std::size_t round_bytes,
               std::string_view staging, bool share_cores) {
  using enum mpi::staging;
  const auto how =
      parse<mpi::staging>("Communicator", "staging", staging,
                          {{"automatic", automatic}, {"never", never}, {"always", always}});
  new (self)
      mpi::team{std::make_unique<python_transport>(channel), {seed, round_bytes, how, share_cores}};
}

/// `attempt` returns the text of its error, or None.
void together(const mpi::team& ranks, const nb::callable& attempt) {
  ranks.together([&] {
    if (const auto text = nb::cast<std::optional<std::string>>(attempt())) throw error{*text};
  });
}

class sharded_store {
 public:
  sharded_store(const queue& q, const mpi::team& ranks, std::vector<row_format> key,
                std::optional<row_format> value, std::size_t capacity)
      : key_{std::move(key)},
        packing_{key_},
        value_{std::move(value)},
        table_{q, ranks,
               table_type{packing_.packed().row(),
                          value_ ? std::optional{value_->row()} : std::nullopt},
               capacity} {}

  /// Returns how many keys were new.
  std::size_t insert(const queue& q, const key_arrays& keys, const std::optional<array>& values,
                     bool assigns) {
    return change(q, keys, values, [&](mpi::sharded_table& t, const table_rows& rows) {
      return assigns ? t.insert_or_assign(q, rows) : t.insert(q, rows);
    });
  }

  std::size_t apply(const queue& q, const key_arrays& keys, const array& values,
                    std::string_view name) {
    const operation op = parse_operation("insert_or_apply", name, value_.value().type);
    if (op == operation::maximum && value_->type.is_time()) {
      fail<wrong_type>("insert_or_apply", "a sharded map takes no maximum of times");
    }
    return change(q, keys, values, [&](mpi::sharded_table& t, const table_rows& rows) {
      return t.insert_or_apply(q, rows, op);
    });
  }

  /// The flags, and then the values if they are wanted.
  std::vector<array> find(const queue& q, const key_arrays& keys, bool with_values,
                          const std::optional<array>& fallback) const {
    const fitted_keys fitted = key_.fit(q, {"find", "keys"}, keys);
    std::vector<array> answers{array::empty(q, fitted.batch, {element_type::boolean})};
    lookup_options options{.found = answers[0].elements(), .mask = fitted.mask()};
    if (with_values) {
      options.values = answers.emplace_back(array::empty(q, fitted.batch, value_.value()))
                           .rows_of(value_->row());
    }
    std::optional<array> row;
    if (fallback) {
      row = as_values(host_queue(), {"get", "default"}, on_host(q, *fallback), {}, value_.value());
      options.fallback = row->data;
    }
    const array packed = packing_.pack(q, fitted.fields);
    table_.read(q, [&](const mpi::sharded_table& t) { t.find(q, packed.rows(), options); });
    return answers;
  }

  std::size_t erase(const queue& q, const key_arrays& keys) {
    const array fitting = packing_.pack(q, key_.fit(q, {"erase", "keys"}, keys).kept(q));
    return table_.write(q, [&](mpi::sharded_table& t) { return t.erase(q, fitting.rows()); }).get();
  }

  std::size_t size(const queue& q) const {
    return table_.read(q, [&](const mpi::sharded_table& t) { return t.size(q); }).get();
  }
  void clear(const queue& q) {
    table_.write(q, [&](mpi::sharded_table& t) { t.clear(q); });
  }
  void reserve(const queue& q, std::size_t capacity) {
    table_.write(q, [&](mpi::sharded_table& t) { t.reserve(q, capacity); });
  }
  contents items(const queue& q) const {
    return table_.read(
        q, [&](const mpi::sharded_table& t) { return items_of(q, t.shard(), packing_, value_); });
  }

 private:
  template <class Insert>
  std::size_t change(const queue& q, const key_arrays& keys, const std::optional<array>& values,
                     const Insert& insert) {
    const fitted_keys fitted = key_.fit_all(q, {"insert", "keys"}, keys);
    const array packed = packing_.pack(q, fitted.fields);
    table_rows rows{packed.rows()};
    std::optional<array> held;
    if (values) {
      held = as_values(q, {"insert", "values"}, *values, fitted.batch, value_.value());
      rows.values = held->rows_of(value_->row());
    }
    return table_.write(q, [&](mpi::sharded_table& t) { return insert(t, rows); }).get().inserted;
  }

  key_type key_;
  key_packing packing_;
  std::optional<row_format> value_;
  shared<mpi::sharded_table> table_;
};

std::vector<array> joined_rows(const queue& q, key_arrays left, key_arrays right,
                               const mpi::team& ranks) {
  const auto [first, second] =
      comparable(q, {"join", "left"}, std::move(left), {"join", "right"}, std::move(right), true);
  join_result pairs = mpi::inner_join(q, ranks, columns_of(first), columns_of(second));
  return {array::of_indices(q, std::move(pairs.left)),
          array::of_indices(q, std::move(pairs.right))};
}

}  // namespace

void bind_sharded(nb::module_& m) {
  nb::class_<mpi::team>{m, "Team"}
      .def("__init__", make_team)
      .def("best_device", [](const mpi::team& ranks) { return ranks.best_device().name(); })
      .def("bytes_sent", &mpi::team::bytes_sent)
      .def("together", together)
      .def("require_same", &mpi::team::require_same);
  nb::class_<sharded_store>{m, "ShardedTable"}
      .def(nb::init<const queue&, const mpi::team&, std::vector<row_format>,
                    std::optional<row_format>, std::size_t>(),
           without_gil{})
      .def("insert", &sharded_store::insert, without_gil{})
      .def("apply", &sharded_store::apply, without_gil{})
      .def("find", &sharded_store::find, without_gil{})
      .def("erase", &sharded_store::erase, without_gil{})
      .def("size", &sharded_store::size, without_gil{})
      .def("clear", &sharded_store::clear, without_gil{})
      .def("reserve", &sharded_store::reserve, without_gil{})
      .def("items", &sharded_store::items, without_gil{});
  m.def("sharded_join", joined_rows, without_gil{});
}

}  // namespace bykey::python
