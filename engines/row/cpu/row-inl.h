// The Row of program-inl.h on a CPU: one contiguous row of a tile, or as many
// adjacent columns as a vector has lanes.

template <class Program, class T, bool kColumns>
class Row {
  using L = LaneFor<T>;
  using D = hn::ScalableTag<L>;

 public:
  using V = hn::Vec<D>;

  static void RunTile(const row::ProgramBytes& bytes,
                      const cpu::RowTile& given) {
    // The compiler knows that the stores cannot alias these local copies.
    const cpu::RowTile tile = given;
    const Program program = ProgramFrom<Program>(bytes);
    Row row(tile);
    for (int64_t i = 0; i < tile.rows; i += kColumns ? kLanes : 1) {
      row.Seek(i);
      program.Run(row);
    }
  }

  template <class Merge, class Function>
  HWY_INLINE auto Reduce(Function f) {
    return ReduceSteps<Merge>([&](auto step)
                                  GEMOPS_LAMBDA { return f(At(step)); });
  }

  template <class Function>
  HWY_INLINE V SumKeeping(Function f) {
    return ReduceSteps<Total>([&](auto step) GEMOPS_LAMBDA {
      const V value = f(At(step));
      step.Store(value, Kept(step));
      return value;
    });
  }

  template <class Function>
  HWY_INLINE void StoreKept(Function, V scale) {
    ForEachStep([&](auto step) GEMOPS_LAMBDA {
      Put(step, Mul(step.Load(Kept(step)), scale));
    });
  }

  template <class Function>
  HWY_INLINE void Store(Function f) {
    if (output_ == nullptr) return;
    if constexpr (kRules.weights == row::Weights::kByChannel) {
      return StoreByChannel(f);
    }
    ForEachStep([&](auto step) GEMOPS_LAMBDA { Put(step, f(At(step))); });
  }

  template <class Function>
  HWY_INLINE void Accumulate(Function f) {
    if (!writes_partials()) return;
    ForEachStep([&](auto step) GEMOPS_LAMBDA {
      L* const first =
          reinterpret_cast<L*>(tile_.partials) + step.index * kLanes;
      L* const second = first + tile_.pieces * length_;
      const Pair<V> terms = f(At(step));
      step.Store(Add(step.Load(first), terms.first), first);
      step.Store(Add(step.Load(second), terms.second), second);
    });
  }

  HWY_INLINE V count() const { return Splat<V>(static_cast<L>(length_)); }

  HWY_INLINE bool All(hn::Mask<D> mask) const { return hn::AllTrue(D(), mask); }

  HWY_INLINE V Read(Array array) const {
    const L* from = reinterpret_cast<const L*>(array.data) + number_;
    if (!kColumns) return Splat<V>(*from);
    if (tile_.row_step == 1) return hn::LoadN(D(), from, rows_);
    Spilled<V> gathered(hn::Zero(D()));
    for (int64_t i = 0; i < rows_; ++i) {
      gathered.lane[i] = from[i * tile_.row_step];
    }
    return gathered.Reload();
  }

  HWY_INLINE void Write(Array array, V value) const {
    if (array.data == nullptr) return;
    L* const to = reinterpret_cast<L*>(array.data);
    const bool is_own = array.dtype == DTypeOf<L>();
    if (!kColumns && is_own) {
      to[number_] = hn::GetLane(value);
    } else if (!kColumns) {
      cpu::StoreNumber(array, number_, hn::GetLane(value));
    } else if (is_own && rows_ == kLanes && tile_.row_step == 1) {
      hn::StoreU(value, D(), to + number_);
    } else {
      cpu::Scatter(Spilled(value).lane, DTypeOf<L>(), rows_, array, number_,
                   tile_.row_step);
    }
  }

  HWY_INLINE bool writes_partials() const { return tile_.partials != nullptr; }

  HWY_INLINE void WritePartial(V a, V b, V c, V d) const {
    const Spilled<V> v[] = {Spilled(a), Spilled(b), Spilled(c), Spilled(d)};
    auto* const partials =
        reinterpret_cast<row::RowPartial<L>*>(tile_.partials);
    for (int64_t i = 0; i < (kColumns ? rows_ : 1); ++i) {
      partials[(number_ + i * tile_.row_step) * tile_.pieces] = {
          {v[0].lane[i], v[1].lane[i], v[2].lane[i], v[3].lane[i]}};
    }
  }

 private:
  static constexpr row::RowRules kRules = Program::kRules;
  static constexpr int64_t kLanes = hn::MaxLanes(D());
  // A reduction accumulates blocks of this many vectors, then adds each block
  // to its total. A sum's rounding error grows with this size and with the
  // number of blocks.
  static constexpr int64_t kBlockSteps = 128;

  // A step loads and stores one vector of the row. Whole is a full vector, and
  // Rest is the partial vector at the row's end.
  struct Whole {
    template <class Stored>
    HWY_INLINE V Load(const Stored* from) const {
      return LoadLanes<Stored>(D(), reinterpret_cast<const std::byte*>(from));
    }
    template <class Stored>
    HWY_INLINE void Store(V v, Stored* to) const {
      StoreLanes<Stored>(v, reinterpret_cast<std::byte*>(to));
    }
    int64_t index;
  };
  struct Rest {
    HWY_INLINE V Load(const L* from) const {
      return hn::LoadN(D(), from, count);
    }
    HWY_INLINE V Load(const void* halves) const {
      return LoadSomeLanes<T>(D(), static_cast<const std::byte*>(halves),
                              count);
    }
    HWY_INLINE void Store(V v, L* to) const { hn::StoreN(v, D(), to, count); }
    HWY_INLINE void Store(V v, void* halves) const {
      StoreSomeLanes<T>(v, static_cast<std::byte*>(halves), count);
    }
    int64_t index;
    int64_t count;
  };

  // A weight or bias array. If the op has none, At() returns `absent` for every
  // index.
  struct Along {
    HWY_INLINE Along(const std::byte* given, const L* absent)
        : data(given ? reinterpret_cast<const L*>(given) : absent),
          mask(given ? -1 : 0) {}
    HWY_INLINE const L* At(int64_t i) const { return data + (i & mask); }

    const L* data;
    int64_t mask;
  };
  static constexpr std::array<L, kLanes> Repeated(L value) {
    std::array<L, kLanes> values = {};
    values.fill(value);
    return values;
  }
  static constexpr std::array<L, kLanes> kOnes = Repeated(1);
  static constexpr std::array<L, kLanes> kZeros = Repeated(-0.0);

  HWY_INLINE explicit Row(const cpu::RowTile& tile)
      : tile_(tile),
        weight_(tile.weight, kOnes.data()),
        bias_(tile.bias, kZeros.data()),
        length_(tile.length) {}

  HWY_INLINE void Seek(int64_t i) {
    const auto offset = [&](int64_t stride) {
      return i * (kColumns ? int64_t{sizeof(T)} : stride);
    };
    for (int k = 0; k < kRules.inputs; ++k) {
      inputs_[k] = reinterpret_cast<const T*>(tile_.inputs[k] +
                                              offset(tile_.input_strides[k]));
    }
    if (tile_.output != nullptr) {
      output_ =
          reinterpret_cast<T*>(tile_.output + offset(tile_.output_stride));
    }
    number_ = tile_.first_row + i * tile_.row_step;
    rows_ = std::min(tile_.rows - i, kLanes);
  }

  // The distance in elements between the inputs of consecutive steps. For
  // columns, both inputs have the same stride.
  HWY_INLINE int64_t StepSize() const {
    return kColumns ? tile_.input_strides[0] / sizeof(T) : kLanes;
  }
  template <class Step>
  HWY_INLINE T* Output(Step step) const {
    return output_ +
           step.index * (kColumns ? tile_.output_stride / sizeof(T) : kLanes);
  }
  template <class Step>
  HWY_INLINE void Put(Step step, V value) const {
    if (!kColumns && std::is_same_v<Step, Whole> && tile_.streams) {
      hn::Stream(Narrow<T>(value), StoredTag<T, D>(),
                 reinterpret_cast<StoredAs<T>*>(Output(step)));
    } else {
      step.Store(value, Output(step));
    }
  }
  template <class Step>
  HWY_INLINE L* Kept(Step step) const {
    if constexpr (kColumns) {
      return Output(step);
    } else {
      auto* const kept =
          tile_.kept ? tile_.kept : reinterpret_cast<std::byte*>(output_);
      return reinterpret_cast<L*>(kept) + step.index * kLanes;
    }
  }
  HWY_INLINE int64_t WholeSteps() const {
    return kColumns ? length_ : length_ / kLanes;
  }

  template <class Step>
  HWY_INLINE Element<V> At(Step step) const {
    const int64_t i = step.index * StepSize();
    const V x = step.Load(inputs_[0] + i);
    Element<V> element = {x, x, x, x};
    if constexpr (kRules.inputs > 1) element.y = step.Load(inputs_[1] + i);
    if constexpr (kRules.weights == row::Weights::kByPosition) {
      element.weight = kColumns ? Splat<V>(*weight_.At(step.index))
                                : step.Load(weight_.At(i));
      element.bias =
          kColumns ? Splat<V>(*bias_.At(step.index)) : step.Load(bias_.At(i));
    }
    return element;
  }

  // Prefetches part of the next tile, in proportion to `kSteps` steps of work
  // on this one.
  template <int kSteps>
  HWY_INLINE void Pace() {
    constexpr int64_t kMost = kSteps * kLanes * sizeof(T) / kRules.passes;
    for (int k = 0; k < kRules.inputs; ++k) {
      for (int64_t i = 0; i < kMost; i += cpu::kCacheLine) {
        __builtin_prefetch(
            reinterpret_cast<const void*>(tile_.ahead[k] + paced_ + i), 0, 2);
      }
    }
    paced_ += tile_.pace * kSteps * kLanes / 16;
  }

  template <class Visitor>
  HWY_INLINE void ForEachStep(Visitor visit) {
    const int64_t steps = WholeSteps();
    int64_t i = 0;
    for (; i + 2 <= steps; i += 2) {
      Pace<2>();
      visit(Whole{i});
      visit(Whole{i + 1});
    }
    if (i < steps) visit(Whole{i});
    if (!kColumns && length_ % kLanes != 0) {
      visit(Rest{steps, length_ % kLanes});
    }
  }

  template <class Merge, class Term>
  HWY_INLINE auto ReduceSteps(Term term) {
    using M = Merging<Merge, decltype(term(Whole{}))>;
    const int64_t steps = WholeSteps();
    auto total = M::Neutral();
    int64_t i = 0;
    while (i + 4 <= steps) {
      auto block = M::Neutral();
      for (const int64_t end = std::min(i + kBlockSteps, steps); i + 4 <= end;
           i += 4) {
        Pace<4>();
        const auto low = M::Of(term(Whole{i}), term(Whole{i + 1}));
        const auto high = M::Of(term(Whole{i + 2}), term(Whole{i + 3}));
        block = M::Of(block, M::Of(low, high));
      }
      total = M::Of(total, block);
    }
#pragma GCC unroll 1
    for (; i < steps; ++i) total = M::Of(total, term(Whole{i}));
    if constexpr (kColumns) return total;

    if (const int64_t rest = length_ % kLanes; rest != 0) {
      total =
          M::Of(total, M::Map(term(Rest{steps, rest}), [&](V v) GEMOPS_LAMBDA {
                  return IfThenElse(hn::FirstN(D(), rest), v,
                                    Splat<V>(Merge::kNeutral));
                }));
    }
    return M::Map(total, [](V v) GEMOPS_LAMBDA {
      v = Merge::Of(v, hn::Reverse2(D(), v));
      if constexpr (kLanes > 4) v = Merge::Of(v, hn::Reverse4(D(), v));
      if constexpr (kLanes > 8) v = Merge::Of(v, hn::Reverse8(D(), v));
      if constexpr (kLanes > 2) v = Merge::Of(v, hn::Reverse(D(), v));
      return v;
    });
  }

  template <class Function>
  HWY_INLINE void StoreByChannel(Function f) {
    const int64_t channels = tile_.length / tile_.channel_length;
    const int64_t first = number_ % tile_.groups * channels;
    length_ = tile_.channel_length;
    for (int64_t channel = first; channel < first + channels; ++channel) {
      const V weight = Splat<V>(*weight_.At(channel));
      const V bias = Splat<V>(*bias_.At(channel));
      ForEachStep([&](auto step) GEMOPS_LAMBDA {
        const V x = At(step).x;
        Put(step, f({x, x, weight, bias}));
      });
      inputs_[0] += length_;
      output_ += length_;
    }
    length_ = tile_.length;
  }

  const cpu::RowTile& tile_;
  const Along weight_;
  const Along bias_;
  int64_t length_;
  const T* inputs_[2] = {};
  T* output_ = nullptr;
  int64_t number_ = 0;
  int64_t rows_ = 0;  // For columns: how many of the vector's lanes are in use.
  uintptr_t paced_ = 0;
};
