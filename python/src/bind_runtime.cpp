// Devices, threads, memory and tracing.
#include <bykey/cpu/parallel.hpp>
#include <bykey/runtime/binned_heap.hpp>
#include <bykey/runtime/trace.hpp>

#include "bindings.hpp"

namespace bykey::python {
namespace {

/// Another library's stream-ordered pool, reached through two Python functions.
class python_memory final : public memory_resource {
 public:
  python_memory(nb::callable take, nb::callable give_back)
      : take_{std::move(take)}, give_back_{std::move(give_back)} {}

  void* allocate(const stream& s, std::size_t bytes) override {
    if (bytes == 0) return nullptr;
    const nb::gil_scoped_acquire gil;
    try {
      const nb::object address = take_(bytes, reinterpret_cast<std::uintptr_t>(s.native()));
      return reinterpret_cast<void*>(nb::cast<std::uintptr_t>(address));
    } catch (const nb::python_error& e) {
      if (!e.matches(PyExc_MemoryError)) throw;
      // The library knows this error, and may go on with less scratch.
      fail<out_of_memory>("allocate", nb::str{e.value()}.c_str());
    }
  }

  void deallocate(const stream&, void* pointer) override {
    if (pointer == nullptr) return;
    const nb::gil_scoped_acquire gil;
    give_back_(reinterpret_cast<std::uintptr_t>(pointer));
  }

 private:
  nb::callable take_;
  nb::callable give_back_;
};

binned_heap& heap_of(std::string_view name) { return default_heap(device::parse(name)); }

}  // namespace

void bind_runtime(nb::module_& m) {
  m.def("device_name", [](std::string_view name) { return device::parse(name).name(); });
  m.def("devices", [] {
    std::vector<std::string> names;
    for (const device where : device::all()) names.push_back(where.name());
    return names;
  });
  m.def("cpu_threads", cpu_threads);
  m.def("set_cpu_threads", set_cpu_threads);

  m.def(
      "memory_stats",
      [](std::string_view name) {
        const heap_stats stats = heap_of(name).stats();
        return std::tuple{stats.in_use, stats.peak, stats.reserved, stats.largest_free};
      },
      without_gil{});
  m.def("trim", [](std::string_view name) { return heap_of(name).trim(); }, without_gil{});
  m.def(
      "set_idle_share",
      [](std::string_view name, double share) { heap_of(name).set_idle_share(share); },
      without_gil{});
  m.def("set_allocator", [](std::string_view name, nb::callable take, nb::callable give_back) {
    const device where = device::parse(name);
    // Never destroyed, since its blocks may live as long as the process.
    set_default_memory(where, *new python_memory{std::move(take), std::move(give_back)});
  });

  using trace = std::optional<trace_guard>;
  struct trace_handle {
    trace guard;
  };
  nb::class_<trace_handle>{m, "Trace"}
      .def("__init__",
           [](trace_handle* self, const std::string& path) {
             new (self) trace_handle{trace{std::in_place, path}};
           })
      .def("close", [](trace_handle& self) { self.guard.reset(); }, without_gil{});
}

}  // namespace bykey::python
