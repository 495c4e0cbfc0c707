#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace bykey {

enum class device_kind : std::uint8_t { cpu, cuda };

/// Names the CPU or one CUDA GPU.
class device {
 public:
  /// The CPU.
  constexpr device() = default;
  static constexpr device cpu() { return {}; }
  /// GPU number `index`. Throws `device_error` where there is none.
  static device cuda(int index = 0);
  /// The first GPU if there is one, else the CPU.
  static device best();
  /// The CPU, then every GPU.
  static std::vector<device> all();
  /// Reads "cpu", "cuda", "cuda:1" or "best".
  static device parse(std::string_view name);

  constexpr device_kind kind() const { return kind_; }
  constexpr int index() const { return index_; }
  constexpr bool is_cpu() const { return kind_ == device_kind::cpu; }
  constexpr bool is_cuda() const { return kind_ == device_kind::cuda; }
  /// "cpu" or "cuda:0".
  std::string name() const;

  friend constexpr bool operator==(device, device) = default;

 private:
  constexpr device(device_kind kind, int index) : kind_{kind}, index_{index} {}

  device_kind kind_ = device_kind::cpu;
  int index_ = 0;
};

std::ostream& operator<<(std::ostream& out, device where);

}  // namespace bykey
