// Thins a point cloud to one point for each cube of a grid: the mean of those that lie in it.
#include <array>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <numbers>
#include <vector>

#include <bykey/bykey.hpp>

namespace bk = bykey;

using point = std::array<float, 3>;
using voxel = std::array<std::int32_t, 3>;

namespace {

/// Points spread evenly over the unit sphere, along a spiral.
std::vector<point> sphere(int count) {
  std::vector<point> points;
  for (int i = 0; i < count; ++i) {
    const double height = 1 - (2 * i + 1.0) / count;
    const double radius = std::sqrt(1 - height * height);
    const double angle = 2 * std::numbers::pi * std::numbers::phi * i;
    points.push_back({static_cast<float>(radius * std::cos(angle)),
                      static_cast<float>(radius * std::sin(angle)), static_cast<float>(height)});
  }
  return points;
}

/// In a file that nvcc compiles, `bk::transform` would do this on the GPU.
std::vector<voxel> voxels_of(const std::vector<point>& points, float side) {
  const auto cell = [&](float x) { return static_cast<std::int32_t>(std::floor(x / side)); };
  std::vector<voxel> voxels;
  for (const auto& [x, y, z] : points) voxels.push_back({cell(x), cell(y), cell(z)});
  return voxels;
}

}  // namespace

int main() {
  const bk::stream s{bk::device::best()};
  const std::vector<point> cloud = sphere(1'000'000);
  const bk::vector<point> points{s, cloud};
  const bk::vector<voxel> voxels{s, voxels_of(cloud, 0.3F)};

  const auto [cubes, centres, sizes] =
      bk::group_by(s, voxels, bk::agg::mean(points), bk::agg::count());

  const auto [x, y, z] = centres.get(s, 0);
  std::cout << points.size() << " points in " << cubes.size() << " voxels on " << s.device() << '\n'
            << "the first has " << sizes.get(s, 0) << " around " << x << ' ' << y << ' ' << z
            << '\n';
}
