#include "gemops/engines/sort/words.h"

#include <algorithm>
#include <array>
#include <bit>
#include <type_traits>
#include <utility>
#include <vector>

#include "gemops/device/status_macros.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/launch.h"
#include "hwy/contrib/sort/vqsort.h"

namespace gemops::sort {
namespace {

// A parallel sample sort: threads distribute the words into this many buckets,
// and then sort the buckets independently.
constexpr size_t kBuckets = 64;
constexpr size_t kSamplesInBucket = 32;
constexpr size_t kLeastDealt = 1 << 16;
// With fewer words than this, partitioning with VQSelect before the sort saves
// nothing.
constexpr size_t kLeastSelected = 256;

template <class Word>
auto* ForHighway(absl::Span<Word> words) {
  return reinterpret_cast<
      std::conditional_t<std::is_same_v<Word, Word128>, hwy::uint128_t, Word>*>(
      words.data());
}

// Chooses each bucket's lower bound from a sorted sample of the words.
template <class Word>
std::array<Word, kBuckets> Splitters(absl::Span<const Word> words) {
  std::vector<Word> samples(kBuckets * kSamplesInBucket);
  const size_t apart = words.size() / samples.size();
  for (size_t i = 0; i < samples.size(); ++i) {
    // Jitters the sample positions, in case the words are periodic.
    samples[i] = words[i * apart + (i * 0x9E3779B1 >> 8) % apart];
  }
  SortFirst(absl::MakeSpan(samples), samples.size());
  std::array<Word, kBuckets> splitters;
  for (size_t b = 0; b < kBuckets; ++b) {
    splitters[b] = samples[b * kSamplesInBucket];
  }
  return splitters;
}

template <class Word>
uint8_t BucketOf(Word word, const std::array<Word, kBuckets>& splitters) {
  size_t bucket = 0;
  for (size_t step = kBuckets / 2; step > 0; step /= 2) {
    bucket += step * (word >= splitters[bucket + step]);
  }
  return static_cast<uint8_t>(bucket);
}

}  // namespace

template <class Word>
void SortFirst(absl::Span<Word> words, size_t count) {
  if (words.size() >= kLeastSelected && count < words.size() / 2) {
    hwy::VQSelect(ForHighway(words), words.size(), count, hwy::SortAscending());
    words = words.first(count);
  }
  hwy::VQSort(ForHighway(words), words.size(), hwy::SortAscending());
}

template <class Word>
absl::Status SortInParallel(const Stream& stream, absl::Span<Word> words) {
  const size_t count = words.size();
  if (count < kLeastDealt) {
    SortFirst(words, count);
    return absl::OkStatus();
  }
  Scratch scratch(stream);
  GEMOPS_RETURN_IF_ERROR(scratch.Allocate(count * (sizeof(Word) + 1)));
  auto* const dealt = reinterpret_cast<Word*>(scratch.data());
  auto* const buckets = reinterpret_cast<uint8_t*>(dealt + count);
  const auto splitters = Splitters<Word>(words);
  const auto in_parallel = [&](auto run) {
    cpu::ParallelForBytes(stream.executor(), kBuckets,
                          double{kBuckets} * cpu::kTaskBytes,
                          [&](int64_t begin, int64_t end) {
                            for (int64_t i = begin; i < end; ++i) run(i);
                          });
  };
  const auto start_of = [&](size_t hand) { return count * hand / kBuckets; };

  // A "hand" is one of kBuckets equal ranges of the input. places[hand][bucket]
  // first counts that hand's words for the bucket, and then becomes the offset
  // at which they are written.
  std::vector<std::array<size_t, kBuckets>> places(kBuckets);
  in_parallel([&](size_t hand) {
    for (size_t i = start_of(hand), end = start_of(hand + 1); i < end; ++i) {
      const uint8_t bucket = BucketOf(words[i], splitters);
      buckets[i] = bucket;
      ++places[hand][bucket];
    }
  });
  for (size_t bucket = 0, next = 0; bucket < kBuckets; ++bucket) {
    for (auto& hand : places) next += std::exchange(hand[bucket], next);
  }
  in_parallel([&](size_t hand) {
    for (size_t i = start_of(hand), end = start_of(hand + 1); i < end; ++i) {
      dealt[places[hand][buckets[i]]++] = words[i];
    }
  });
  in_parallel([&](size_t bucket) {
    const size_t begin = bucket == 0 ? 0 : places.back()[bucket - 1];
    const absl::Span<Word> own(dealt + begin, places.back()[bucket] - begin);
    SortFirst(own, own.size());
    std::ranges::copy(own, words.begin() + begin);
  });
  return absl::OkStatus();
}

template void SortFirst(absl::Span<uint16_t>, size_t);
template void SortFirst(absl::Span<uint32_t>, size_t);
template void SortFirst(absl::Span<uint64_t>, size_t);
template void SortFirst(absl::Span<Word128>, size_t);
template absl::Status SortInParallel(const Stream&, absl::Span<uint16_t>);
template absl::Status SortInParallel(const Stream&, absl::Span<uint32_t>);
template absl::Status SortInParallel(const Stream&, absl::Span<uint64_t>);
template absl::Status SortInParallel(const Stream&, absl::Span<Word128>);

}  // namespace gemops::sort
