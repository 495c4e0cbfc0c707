#include "runtime/platform.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include <bykey/cpu/parallel.hpp>
#include <bykey/runtime/error.hpp>

namespace bykey::detail::cpu {
namespace {

constexpr std::size_t huge_page = 2 << 20;

class host_memory final : public memory_resource {
 public:
  void* allocate(const stream&, std::size_t bytes) override {
    if (bytes == 0) return nullptr;
    void* block = nullptr;
    if (posix_memalign(&block, bytes >= huge_page ? huge_page : alignment, bytes) != 0) {
      fail<out_of_memory>("allocate", "the host cannot give ", bytes, " bytes");
    }
    if (bytes >= huge_page) madvise(block, bytes, MADV_HUGEPAGE);
    return block;
  }

  void deallocate(const stream&, void* pointer) override { std::free(pointer); }
};

class host_platform final : public platform {
 public:
  int device_count() const override { return 1; }
  int current_device() const override { return 0; }
  CUstream_st* create_stream(device) const override { return nullptr; }
  void destroy_stream(device, CUstream_st*) const noexcept override {}
  void wait(const stream&) const override {}
  void order_after(const stream&, const stream&) const override {}

  fault_record* allocate_fault_records(device, std::size_t count) const override {
    return new fault_record[count]{};
  }

  memory_resource& system_memory() const override {
    static auto* memory = new host_memory;
    return *memory;
  }

  void copy(const stream&, void* to, const void* from, std::size_t bytes) const override {
    parallel_ranges(bytes, 2 * huge_page, [&](std::size_t begin, std::size_t end) {
      std::memcpy(static_cast<char*>(to) + begin, static_cast<const char*>(from) + begin,
                  end - begin);
    });
  }

  void copy_from_host(const stream& s, void* to, const void* from,
                      std::size_t bytes) const override {
    copy(s, to, from, bytes);
  }

  void fill(const stream&, void* to, int value, std::size_t bytes) const override {
    parallel_ranges(bytes, 2 * huge_page, [&](std::size_t begin, std::size_t end) {
      std::memset(static_cast<char*>(to) + begin, value, end - begin);
    });
  }
};

}  // namespace

const platform& get_platform() {
  static const host_platform instance;
  return instance;
}

}  // namespace bykey::detail::cpu
