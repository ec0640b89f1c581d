#include "sim/kernel/random.hpp"

#include <algorithm>
#include <boost/random/exponential_distribution.hpp>
#include <boost/random/gamma_distribution.hpp>
#include <boost/random/lognormal_distribution.hpp>
#include <boost/random/uniform_01.hpp>
#include <boost/random/uniform_int_distribution.hpp>
#include <boost/random/weibull_distribution.hpp>
#include <cmath>
#include <numeric>

#include "sim/kernel/duration_tail.hpp"

namespace faultline {
namespace {

// SplitMix64: the state is 64 bits, so one stream per task and per node is cheap.
constexpr std::uint64_t stride = 0x9E3779B97F4A7C15;

std::uint64_t mix_bits(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31U);
}

}  // namespace

Random::Random(std::uint64_t seed) : stream_id_(mix_bits(seed + stride)), state_(mix_bits(stream_id_)) {}

std::uint64_t Random::hash_key(std::string_view name) {
  std::uint64_t bits = stride;
  for (const char character : name) bits = mix_bits(bits ^ static_cast<unsigned char>(character));
  return bits;
}

Random::result_type Random::operator()() { return mix_bits(state_ += stride); }

Fraction Random::draw_fraction() { return boost::random::uniform_01<double>{}(*this); }

std::size_t Random::draw_index(std::size_t count) {
  return boost::random::uniform_int_distribution<std::size_t>{0, count - 1}(*this);
}

Seconds Random::draw_duration(const Distribution& distribution) {
  const double sigma = distribution.sigma;
  switch (distribution.kind) {
    case DistributionKind::constant:
      break;
    case DistributionKind::exponential:
      return distribution.mean * boost::random::exponential_distribution<double>{}(*this);
    case DistributionKind::weibull:
      return get_weibull_scale(distribution) *
             boost::random::weibull_distribution<double>{distribution.shape}(*this);
    case DistributionKind::lognormal:
      return distribution.mean *
             boost::random::lognormal_distribution<double>{-sigma * sigma / 2, sigma}(*this);
    case DistributionKind::uniform:
      return distribution.min + (distribution.max - distribution.min) * draw_fraction();
  }
  return distribution.mean;
}

// Each case samples the density x f(x) / mean.
Seconds Random::draw_length_biased_gap(const Distribution& distribution) {
  using Gamma = boost::random::gamma_distribution<double>;
  switch (distribution.kind) {
    case DistributionKind::constant:
      break;
    case DistributionKind::exponential:
      return distribution.mean * Gamma{2}(*this);
    case DistributionKind::weibull:
      return get_weibull_scale(distribution) *
             std::pow(Gamma{1 + 1 / distribution.shape}(*this), 1 / distribution.shape);
    case DistributionKind::lognormal:
      return draw_duration(distribution) * std::exp(distribution.sigma * distribution.sigma);
    case DistributionKind::uniform:
      return Seconds{std::sqrt(std::lerp(std::pow(distribution.min.value(), 2),
                                         std::pow(distribution.max.value(), 2), draw_fraction()))};
  }
  return distribution.mean;
}

std::vector<std::size_t> Random::sample_indices(std::size_t size, std::size_t count) {
  if (count == 1 && size > 0) return {draw_index(size)};
  std::vector<std::size_t> indices(size);
  std::iota(indices.begin(), indices.end(), 0);
  count = std::min(count, size);
  for (std::size_t drawn = 0; drawn < count; ++drawn)
    std::swap(indices[drawn], indices[drawn + draw_index(size - drawn)]);
  indices.resize(count);
  return indices;
}

std::vector<std::size_t> Random::sample_indices(std::size_t size, const TargetSubset& subset) {
  if (subset.count) return sample_indices(size, static_cast<std::size_t>(*subset.count));
  const Fraction share = subset.share.value_or(1);
  const long count = std::max(share > 0 ? 1L : 0L, std::lround(share * static_cast<double>(size)));
  return sample_indices(size, static_cast<std::size_t>(count));
}

}  // namespace faultline
