// The Row of program-inl.h on a GPU. Each thread has one, for its share of the
// row.

#ifndef GEMOPS_ENGINES_ROW_CUDA_ROW_CUH_
#define GEMOPS_ENGINES_ROW_CUDA_ROW_CUH_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gemops/engines/row/cuda/stage.cuh"
#include "gemops/engines/row/cuda/thread_group.cuh"

namespace gemops::cuda {

// The location of a piece of a row, or of a piece of the adjacent columns that
// one item spans. Offsets are in elements.
struct Place {
  const std::byte* inputs[2];
  int64_t output;
  int64_t length;
  int64_t row;
  int64_t partial;
  bool exists;
};

template <class Program, class T, LoadPolicy kPolicy>
class Row {
  using L = Register<T>;
  static constexpr row::RowRules kRules = Program::kRules;
  static constexpr bool kHeld = IsHeld(kPolicy);
  static constexpr bool kStaged = kPolicy == LoadPolicy::kStagedRowElements;
  static constexpr bool kColumns = TakesColumns(kPolicy);
  static constexpr int kWidth = WidthOf(kPolicy, sizeof(T));
  static constexpr int kDepth = DepthOf(kPolicy, sizeof(T), kRules);
  // For columns, an item's elements are the lanes of one value. For a
  // contiguous row, each is a value of its own.
  static constexpr int kLanes = kColumns ? kWidth : 1;
  static constexpr int kValues = kWidth / kLanes;
  using Index = std::conditional_t<kHeld, int, int64_t>;

 public:
  using V = std::conditional_t<kLanes == 1, L, lanes::Quad<L>>;

  __device__ __forceinline__ explicit Row(const RowArguments& args)
      : args_(args), thread_group_(args.thread_group) {}

  __device__ uint32_t group_index() const { return thread_group_.index(); }
  __device__ void InitCluster() const { thread_group_.InitCluster(); }
  __device__ void AwaitCluster() const { thread_group_.AwaitCluster(); }

  __device__ __forceinline__ Place Locate(uint32_t unit) const {
    const row::Rows& rows = args_.rows;
    const bool exists = unit < args_.units;
    if (!kRules.accumulates && args_.descends) unit = args_.units - 1 - unit;
    int64_t inner = 0;
    int64_t piece = 0;
    if constexpr (kColumns) {
      const uint32_t tile = args_.tiles.TakeDigit(unit);
      inner = ((int64_t{tile} << args_.thread_group.across_shift) +
               thread_group_.x()) *
              kWidth;
    }
    if constexpr (kRules.in_pieces) piece = args_.pieces.TakeDigit(unit);
    const int64_t outer = args_.first_outer + unit;
    const int64_t position = piece * args_.piece_length;
    const int64_t within = position * Inner() + inner;

    Place place = {};
    for (int i = 0; i < kRules.inputs; ++i) {
      const row::Input& input = rows.inputs[i];
      place.inputs[i] =
          input.data + (outer * input.outer_stride + within) * kSize;
    }
    place.output = outer * rows.length * Inner() + within;
    place.length = kRules.in_pieces
                       ? min(args_.piece_length, rows.length - position)
                       : rows.length;
    place.row = outer * Inner() + inner;
    place.partial = place.row * args_.pieces.divisor + piece;
    place.exists = exists && inner < Inner();
    return place;
  }

  // Moves to `place`, and starts loading the thread's items if they fit in its
  // registers.
  __device__ __forceinline__ void Seek(const Place& place) {
    place_ = place;
    const auto items = static_cast<Index>(place.length / uint64_t{kValues});
    remaining_ =
        place.exists ? items - static_cast<Index>(thread_group_.y()) : 0;
    if constexpr (kHeld) held_ = args_.down.Divide(remaining_ + Down() - 1);
    if constexpr (kStaged) {
      const auto stage = WarpStage();
#pragma unroll
      for (int k = 0; k < kRules.inputs; ++k) {
        stage.StartFetching(place.inputs[k], k);
        place_.inputs[k] = stage.CopyOf(place.inputs[k], k);
      }
      stage.AwaitFetches();
    }
    if (FitsOneRound()) Load(0);
  }

  // Starts fetching the group's next row into the L2 cache.
  __device__ __forceinline__ void Prefetch(const Place& place) const {
    constexpr int kPerLine = kBankLineBytes / kSize;
    const int length =
        kHeld && place.exists ? static_cast<int>(place.length) : 0;
    for (int i = thread_group_.y() * kPerLine; i < length;
         i += Down() * kPerLine) {
      for (int k = 0; k < kRules.inputs; ++k) {
        cuda::Prefetch(place.inputs[k] + i * kSize);
      }
    }
  }

  template <class Merge, class Function>
  __device__ __forceinline__ auto Reduce(Function f) {
    return ReduceValues<Merge>([&](const Element& e, int) { return f(e); });
  }

  template <class Function>
  __device__ __forceinline__ V SumKeeping(Function f) {
    return ReduceValues<lanes::Total>(
        [&](const Element& e, [[maybe_unused]] int i) {
          const V value = f(e);
          if constexpr (kHeld) kept_[i] = value;
          return value;
        });
  }

  template <class Function>
  __device__ __forceinline__ void StoreKept([[maybe_unused]] Function f,
                                            V scale) {
    StoreValues([&]([[maybe_unused]] const Element& e, [[maybe_unused]] int i) {
      if constexpr (kHeld) {
        return lanes::Mul(kept_[i], scale);
      } else {
        return lanes::Mul(f(e), scale);
      }
    });
  }

  template <class Function>
  __device__ __forceinline__ void Store(Function f) {
    if (kRules.accumulates && args_.rows.output.data == nullptr) return;
    StoreValues([&](const Element& e, int) { return f(e); });
  }

  // StartSums and FinishSums enclose the loop over rows of a program that
  // accumulates. For held rows, the sums and the weights stay in registers
  // between the two calls.
  __device__ __forceinline__ void StartSums() {
    if constexpr (kHeld) {
      const row::Array weight = args_.rows.weight;
#pragma unroll
      for (int n = 0; n < kDepth; ++n) {
        const Index position = Position(n * Down());
        sums_[n][0] = sums_[n][1] = {};
        const bool exists = position < args_.rows.length;
        LoadAlong({exists ? weight.data : nullptr, weight.dtype}, 1, position,
                  weights_[n]);
      }
    } else if (writes_partials()) {
      for (Index i = 0; Position(i) < args_.rows.length; i += Down()) {
        SumsAt(0, Position(i)) = SumsAt(1, Position(i)) = {};
      }
    }
  }

  __device__ __forceinline__ void FinishSums() const {
    if constexpr (kHeld) {
#pragma unroll
      for (int n = 0; n < kDepth; ++n) {
        const Index position = Position(n * Down());
        if (!writes_partials() || position >= args_.rows.length) continue;
        SumsAt(0, position) = sums_[n][0];
        SumsAt(1, position) = sums_[n][1];
      }
    }
  }

  template <class Function>
  __device__ __forceinline__ void Accumulate(Function f) {
    if (!writes_partials()) return;
    ForEachItem([&](const Element(&elements)[kValues], [[maybe_unused]] int n,
                    [[maybe_unused]] Index ahead) {
      const auto sums = [&](int which) -> ItemSums& {
        if constexpr (kHeld) {
          return sums_[n][which];
        } else {
          return SumsAt(which, Position(ahead));
        }
      };
      ItemSums first = sums(0);
      ItemSums second = sums(1);
#pragma unroll
      for (int e = 0; e < kValues; ++e) {
        const lanes::Pair<L> terms = f(elements[e]);
        first.values[e] += terms.first;
        second.values[e] += terms.second;
      }
      sums(0) = first;
      sums(1) = second;
    });
  }

  __device__ V count() const {
    return lanes::Splat<V>(static_cast<L>(static_cast<Index>(place_.length)));
  }

  // Every warp of a thread group covers all of the group's rows, so all warps
  // reach the same answer.
  template <class Mask>
  __device__ __forceinline__ bool All(Mask mask) const {
    bool holds = true;
    for (int i = 0; i < kLanes; ++i) holds &= lanes::LaneAt(mask, i);
    return WarpAll(holds || !place_.exists);
  }

  __device__ __forceinline__ V Read(row::Array array) const {
    V value = {};
    if (!place_.exists) return value;
    if (kRules.accumulates && place_.row + args_.thread_groups < args_.units) {
      cuda::Prefetch(array.data +
                     (place_.row + args_.thread_groups) * sizeof(L));
    }
    return BitCast<V>(LoadPack<L, kLanes>(array.data + place_.row * sizeof(L)));
  }

  __device__ __forceinline__ void Write(row::Array array, V value) const {
    if (array.data == nullptr || !Leads()) return;
#pragma unroll
    for (int i = 0; i < kLanes; ++i) {
      StoreNumber(array, place_.row + i, lanes::LaneAt(value, i));
    }
  }

  __device__ bool writes_partials() const { return args_.partials != nullptr; }

  __device__ __forceinline__ void WritePartial(V a, V b, V c, V d) const {
    if (!Leads()) return;
    auto* const partials =
        reinterpret_cast<row::RowPartial<L>*>(args_.partials);
#pragma unroll
    for (int i = 0; i < kLanes; ++i) {
      partials[place_.partial + int64_t{i} * args_.pieces.divisor] = {
          {lanes::LaneAt(a, i), lanes::LaneAt(b, i), lanes::LaneAt(c, i),
           lanes::LaneAt(d, i)}};
    }
  }

 private:
  using Element = lanes::Element<V>;
  // The dtype that the output may have instead of T; see RowRules::widens.
  using Converted = std::conditional_t<
      kRules.widens && lanes::kIsHalf<T>, float,
      std::conditional_t<kRules.narrows && std::is_same_v<T, float>, Float16,
                         T>>;

  struct alignas(std::min<size_t>(kWidth * sizeof(L), kVectorBytes)) ItemSums {
    L values[kWidth];
  };

  static constexpr int64_t kSize = sizeof(T);
  static constexpr int kMostWarps =
      MostThreads(kPolicy, kRules) / kWarp * (kColumns ? 1 : kMostClustered);

  __device__ int64_t Inner() const { return kColumns ? args_.rows.inner : 1; }
  __device__ int Down() const { return args_.down.divisor; }
  __device__ bool Leads() const {
    return place_.exists && thread_group_.y() == 0;
  }
  __device__ bool FitsOneRound() const {
    return kHeld || remaining_ <= Index{kDepth} * Down();
  }
  __device__ ItemSums& SumsAt(int which, Index position) const {
    const int64_t row = which * args_.thread_groups + thread_group_.index();
    return *reinterpret_cast<ItemSums*>(
        args_.partials + (row * args_.rows.length + position) * sizeof(L));
  }

  // The position along the row of the item that is `ahead` items past the
  // thread's first.
  __device__ Index Position(Index ahead) const {
    return (static_cast<Index>(thread_group_.y()) + ahead) * kValues;
  }

  __device__ __forceinline__ auto WarpStage() const {
    const uint32_t shift = args_.thread_group.lane_shift;
    const uint32_t row = threadIdx.x % kWarp >> shift;
    const uint32_t first = min(thread_group_.index() - row, args_.units);
    const uint32_t rows = min(args_.units - first, uint32_t{kWarp} >> shift);
    const auto bytes = static_cast<uint32_t>(args_.rows.length * kSize);
    return Stage<T, kRules.inputs, kWarp * kDepth * kSize>(row * bytes,
                                                           rows * bytes);
  }

  // Whether this thread has an item number `n` in the round that starts at
  // `first`. A round is one batch of kDepth loads.
  __device__ bool Has(Index first, int n) const {
    return kHeld ? n < held_ : first + n * Down() < remaining_;
  }

  // The distance in elements from one of the thread's items to the next.
  __device__ int64_t Step() const { return Down() * kValues * Inner(); }

  __device__ __forceinline__ void Load(Index first) {
#pragma unroll
    for (int k = 0; k < kRules.inputs; ++k) {
      const std::byte* from =
          place_.inputs[k] + Position(first) * Inner() * kSize;
#pragma unroll
      for (int n = 0; n < kDepth; ++n, from += Step() * kSize) {
        if (!Has(first, n)) continue;
        // A program that stores pieces reads them for the last time, so a
        // streaming load marks them to be evicted first.
        items_[k][n] =
            kRules.in_pieces && kRules.stores && !kStaged
                ? LoadStreaming(reinterpret_cast<const Pack<T, kWidth>*>(from))
                : LoadPack<T, kWidth>(from);
      }
    }
  }

  // Keeps the compiler from converting 16-bit items to float32 once for all
  // passes, which would take more registers than a thread has.
  __device__ __forceinline__ void KeepPacked() {
    if constexpr (kHeld && kWidth > 1 && lanes::kIsHalf<T>) {
#pragma unroll
      for (int i = 0; i < kRules.inputs * kDepth; ++i) {
        Pack<T, kWidth>& item = items_[i / kDepth][i % kDepth];
        auto words = BitCast<WordsOf<Pack<T, kWidth>>>(item);
        for (uint32_t& word : words.word) MakeOpaque(word);
        item = BitCast<Pack<T, kWidth>>(words);
      }
    }
  }

  // Loads the weights or the biases of the item at `position`. If `array` is
  // null, every value is `absent`.
  __device__ __forceinline__ void LoadAlong(row::Array array, L absent,
                                            Index position,
                                            L (&values)[kWidth]) const {
    constexpr bool kByChannel = kRules.weights == row::Weights::kByChannel;
    constexpr int kCount = kByChannel ? 1 : kWidth;
    if constexpr (kByChannel) {
      auto row = static_cast<uint32_t>(place_.row);
      const Divider& by = args_.channel_length;
      position = args_.groups.TakeDigit(row) * by.Divide(place_.length) +
                 by.Divide(position);
    }
    const auto load = [&]<class Stored>(Stored) {
      L absents[kCount];
      for (L& value : absents) value = absent;
      auto pack = Encode<Stored, kCount>(absents);
      if (array.data != nullptr) {
        pack = LoadPack<Stored, kCount>(array.data + position * sizeof(Stored));
      }
      for (int e = 0; e < kWidth; ++e) {
        values[e] = Decode<L, Stored>(pack, e % kCount);
      }
    };
    if (std::is_same_v<T, L> || !TakesWideWeights(kPolicy, kRules) ||
        array.dtype == DTypeOf<T>()) {
      load(T{});
    } else {
      load(L{});
    }
  }

  // Calls `visit(elements, n, ahead)` for each of the thread's items. `n` is
  // the item's index in its round, and `ahead` is as for Position().
  template <class Visitor>
  __device__ __forceinline__ void ForEachItem(Visitor visit) {
    ForEachRound([&](Index first) { VisitRound(first, visit); });
  }

  template <class Visitor>
  __device__ __forceinline__ void ForEachRound(Visitor visit) {
    if constexpr (kHeld) {
      KeepPacked();
      visit(0);
    } else {
#pragma unroll 1
      for (Index first = 0; first < remaining_; first += kDepth * Down()) {
        if (!FitsOneRound()) Load(first);
        visit(first);
      }
    }
  }

  template <class Visitor>
  __device__ __forceinline__ void VisitRound(Index first, Visitor visit) const {
#pragma unroll
    for (int n = 0; n < kDepth; ++n) {
      const Index ahead = first + Index(n * Down());
      if (!Has(first, n)) {
        // For a single element, predication is cheaper than a branch out of the
        // loop.
        if (kStaged || kWidth > 1 || (kHeld && kColumns)) break;
        continue;
      }
      Element elements[kValues] = {};
#pragma unroll
      for (int e = 0; e < kWidth; ++e) {
        Element& element = elements[e / kLanes];
        lanes::LaneAt(element.x, e) = Decode<L, T>(items_[0][n], e);
        lanes::LaneAt(element.y, e) =
            Decode<L, T>(items_[kRules.inputs - 1][n], e);
      }
      if constexpr (kHeld && kRules.accumulates) {
        for (int e = 0; e < kWidth; ++e) elements[e].weight = weights_[n][e];
      } else if constexpr (kRules.weights != row::Weights::kNone) {
        L weights[kWidth];
        L biases[kWidth];
        LoadAlong(args_.rows.weight, 1, Position(ahead), weights);
        LoadAlong(args_.rows.bias, -0.0, Position(ahead), biases);
        for (int e = 0; e < kWidth; ++e) {
          elements[e].weight = weights[e];
          elements[e].bias = biases[e];
        }
      }
      visit(elements, n, ahead);
    }
  }

  // In the next two functions, `f` also gets the value's index within its
  // round.

  template <class Merge, class Function>
  __device__ __forceinline__ auto ReduceValues(Function f) {
    using M = lanes::Merging<Merge, decltype(f(Element{}, 0))>;
    auto total = M::Neutral();
    ForEachRound([&](Index first) {
      auto round = M::Neutral();
      VisitRound(first, [&](const Element(&elements)[kValues], int n, Index) {
        auto item = f(elements[0], n * kValues);
#pragma unroll
        for (int e = 1; e < kValues; ++e) {
          item = M::Of(item, f(elements[e], n * kValues + e));
        }
        round = M::Of(round, item);
      });
      total = kHeld ? round : M::Of(total, round);
    });
    return thread_group_.template Merged<Merge>(total);
  }

  template <class Function>
  __device__ __forceinline__ void StoreValues(Function f) {
    const auto [data, dtype] = args_.rows.output;
    if constexpr (kStaged) {
      const auto stage = WarpStage();
      std::byte* const row = data + place_.output * kSize;
      SyncWarp();  // Every lane must have read the staged input first.
      StoreRound<T>(0, stage.CopyOf(row, 0) + Position(0) * kSize, f);
      stage.WriteBack(row);
    } else if (std::is_same_v<T, Converted> || dtype == DTypeOf<T>()) {
      StoreRounds<T>(f);
    } else {
      StoreRounds<Converted>(f);
    }
  }

  template <class Stored, class Function>
  __device__ __forceinline__ void StoreRounds(Function f) {
    ForEachRound([&](Index first) {
      std::byte* to =
          args_.rows.output.data +
          (place_.output + Position(first) * Inner()) * sizeof(Stored);
      // Without this, the compiler computes the address again for each item.
      MakeOpaqueGlobal(to);
      StoreRound<Stored>(first, to, f);
    });
  }

  template <class Stored, class Function>
  __device__ __forceinline__ void StoreRound(Index first, std::byte* to,
                                             Function f) const {
    VisitRound(first, [&](const Element(&elements)[kValues], int n, Index) {
      L results[kWidth];
#pragma unroll
      for (int e = 0; e < kValues; ++e) {
        V value = f(elements[e], n * kValues + e);
        for (int i = 0; i < kLanes; ++i) {
          results[e + i] = lanes::LaneAt(value, i);
        }
      }
      StorePack(Encode<Stored, kWidth>(results),
                to + n * Step() * sizeof(Stored));
    });
  }

  const RowArguments& args_;
  ThreadGroup<kMostWarps * MostAcross(kPolicy) * sizeof(lanes::Pair<V>),
              kColumns>
      thread_group_;
  Place place_;
  Index remaining_;  // The row's items from this thread's first to the end.
  int held_;         // How many of those this thread holds.
  Pack<T, kWidth> items_[kRules.inputs][kDepth];
  V kept_[kHeld && kRules.keeps ? kDepth * kValues : 1];
  ItemSums sums_[kHeld && kRules.accumulates ? kDepth : 1][2];
  L weights_[kHeld && kRules.accumulates ? kDepth : 1][kWidth];
};

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_ROW_CUDA_ROW_CUH_
