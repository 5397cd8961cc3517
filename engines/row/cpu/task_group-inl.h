// The TaskGroup of program-inl.h on a CPU, where it is one thread.

struct TaskGroup {
  template <class Program>
  static void Run(const row::ProgramBytes& bytes, int64_t begin, int64_t end) {
    const Program program = ProgramFrom<Program>(bytes);
    TaskGroup group;
    for (int64_t part = begin; part < end; ++part) program.Run(group, part);
  }

  // Reduces short runs in order, then combines the runs pairwise, so that a
  // sum's error grows only logarithmically with its length.
  template <class Merge, class Function>
  static HWY_INLINE auto Reduce(int64_t count, Function f) {
    using M = Merging<Merge, decltype(f(0))>;
    constexpr int64_t kRun = 8;
    decltype(f(0)) waiting[std::numeric_limits<int64_t>::digits];
    int depth = 0;
    for (int64_t first = 0; first < count; first += kRun) {
      auto total = M::Neutral();
      for (int64_t i = first; i < std::min(first + kRun, count); ++i) {
        total = M::Of(total, f(i));
      }
      for (int64_t runs = first / kRun; runs % 2 == 1; runs /= 2) {
        total = M::Of(waiting[--depth], total);
      }
      waiting[depth++] = total;
    }
    auto total = M::Neutral();
    while (depth > 0) total = M::Of(waiting[--depth], total);
    return total;
  }

  template <class Function>
  static HWY_INLINE void ForEach(int64_t count, Function f) {
    for (int64_t i = 0; i < count; ++i) f(i);
  }

  static HWY_INLINE double Load(Array array, int64_t i) {
    return array.dtype == DType::kFloat32
               ? reinterpret_cast<const float*>(array.data)[i]
               : cpu::LoadNumber(array, i);
  }

  static HWY_INLINE void Store(Array array, int64_t i, double value) {
    if (array.data == nullptr) return;
    if (array.dtype != DType::kFloat32) {
      return cpu::StoreNumber(array, i, value);
    }
    reinterpret_cast<float*>(array.data)[i] = static_cast<float>(value);
  }

  static HWY_INLINE void StoreOnce(Array array, int64_t i, double value) {
    Store(array, i, value);
  }

  static HWY_INLINE void Prefetch(Array, int64_t) {}

  static HWY_INLINE bool All(bool holds) { return holds; }

  // Does nothing: on the CPU, an op checks its indices before it runs a
  // program.
  static HWY_INLINE void ReportBadIndex() {}
};
