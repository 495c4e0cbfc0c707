#include "runtime/platform.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include <bykey/cpu/parallel.hpp>
#include <bykey/runtime/error.hpp>

#include "cpu/platform_limits.hpp"

namespace bykey::detail::cpu {
namespace {

/// Mappings that start on a huge page, and ask the kernel for such pages.
class huge_page_slabs final : public slab_source {
 public:
  std::size_t total_bytes(device) const override {
    static const std::size_t bytes =
        std::min(sysconf(_SC_PHYS_PAGES) * page_size(), cgroup_memory_limit());
    return bytes;
  }

  void* take(device, std::size_t bytes) const override {
    const std::size_t length = (bytes + page_size() - 1) / page_size() * page_size();
    void* mapping = mmap(nullptr, length + huge_page, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return nullptr;
    const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(mapping) % huge_page;
    std::byte* slab = static_cast<std::byte*>(mapping) + skipped;
    if (skipped > 0) munmap(mapping, skipped);
    munmap(slab + length, huge_page - skipped);
    madvise(slab, length, MADV_HUGEPAGE);
    return slab;
  }

  void give_back(device, void* slab, std::size_t bytes) const noexcept override {
    munmap(slab, bytes);
  }

 private:
  static std::size_t page_size() { return sysconf(_SC_PAGESIZE); }
};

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

/// A thread's share of a copy: whole huge pages if there are enough for all.
std::size_t piece_bytes(std::size_t bytes) {
  constexpr std::size_t fewest = huge_page / 4;
  if (bytes <= fewest) return fewest;
  return std::clamp(std::bit_ceil(bytes / cpu_threads() / 2), fewest, 2 * huge_page);
}

class host_platform final : public platform {
 public:
  const slab_source& slabs() const override {
    static constexpr huge_page_slabs source;
    return source;
  }

  memory_resource& system_memory() const override {
    static auto* memory = new host_memory;
    return *memory;
  }

  void copy(const stream&, void* to, const void* from, std::size_t bytes) const override {
    parallel_ranges(bytes, piece_bytes(bytes), [&](std::size_t begin, std::size_t end) {
      std::memcpy(static_cast<char*>(to) + begin, static_cast<const char*>(from) + begin,
                  end - begin);
    });
  }

  void copy_from_host(const stream& s, void* to, const void* from,
                      std::size_t bytes) const override {
    copy(s, to, from, bytes);
  }

  void fill(const stream&, void* to, int value, std::size_t bytes) const override {
    parallel_ranges(bytes, piece_bytes(bytes), [&](std::size_t begin, std::size_t end) {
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
