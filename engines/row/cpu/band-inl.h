// The Row of program-inl.h for a program that is elementwise on columns, with
// no reduction. It need not walk down each column, so this class visits the
// tile's matrix in memory order, a band of kRows matrix rows at a time.

template <class Program, class T, int kRows = cpu::kBandRows,
          bool kIsWhole = true>
class Band {
  using L = LaneFor<T>;
  using D = hn::ScalableTag<L>;

 public:
  using V = hn::Vec<D>;

  static void RunTile(const row::ProgramBytes& bytes,
                      const cpu::RowTile& given) {
    // The compiler knows that the stores cannot alias these local copies.
    const cpu::RowTile tile = given;
    const Program program = ProgramFrom<Program>(bytes);
    const int64_t banded = tile.length - tile.length % kRows;
    const int64_t whole = tile.rows - tile.rows % kLanes;
    Cover(program, tile, {0, banded}, {0, whole});
    Band<Program, T, 1>::Cover(program, tile, {banded, tile.length},
                               {0, whole});
    Band<Program, T, 1, false>::Cover(program, tile, {0, tile.length},
                                      {whole, tile.rows});
  }

  // Runs the program on the given matrix rows and columns, each a half-open
  // range.
  static HWY_INLINE void Cover(const Program& program, const cpu::RowTile& tile,
                               Pair<int64_t> rows, Pair<int64_t> columns) {
    if (columns.first == columns.second) return;
    for (int64_t row = rows.first; row < rows.second; row += kRows) {
      for (int64_t i = columns.first; i < columns.second; i += kLanes) {
        Band band(tile, row, i);
        program.Run(band);
      }
    }
  }

  HWY_INLINE V Read(Array array) const {
    const L* from =
        reinterpret_cast<const L*>(array.data) + tile_.first_row + column_;
    return kIsWhole ? hn::LoadU(D(), from) : hn::LoadN(D(), from, Rest());
  }

  template <class Function>
  HWY_INLINE void Store(Function f) const {
    V results[kRows];
    for (int row = 0; row < kRows; ++row) {
      const V x = Load(tile_.inputs[0] + Offset(row));
      const V y =
          Program::kRules.inputs > 1 ? Load(tile_.inputs[1] + Offset(row)) : x;
      results[row] = f(Element<V>{x, y, x, x});
    }
    for (int row = 0; row < kRows; ++row) {
      Put(results[row], tile_.output + Offset(row));
    }
  }

 private:
  static constexpr int64_t kLanes = hn::MaxLanes(D());

  HWY_INLINE Band(const cpu::RowTile& tile, int64_t row, int64_t column)
      : tile_(tile), row_(row), column_(column) {}

  HWY_INLINE int64_t Rest() const { return tile_.rows - column_; }

  // The byte offset of a row of the band. All operands have the same row
  // stride.
  HWY_INLINE int64_t Offset(int row) const {
    return (row_ + row) * tile_.output_stride + column_ * int64_t{sizeof(T)};
  }

  HWY_INLINE V Load(const std::byte* from) const {
    if (!kIsWhole) return LoadSomeLanes<T>(D(), from, Rest());
    // Prefetches further along a long matrix row, or else in the next band.
    const int64_t stride = tile_.output_stride;
    cpu::Prefetch(from, stride > cpu::kGappedRowBytes
                            ? cpu::kPrefetchBytes
                            : std::max(cpu::kMapPrefetchBytes, kRows * stride));
    return LoadLanes<T>(D(), from);
  }

  HWY_INLINE void Put(V value, std::byte* to) const {
    if (!kIsWhole) return StoreSomeLanes<T>(value, to, Rest());
    if (!tile_.streams) return StoreLanes<T>(value, to);
    hn::Stream(Narrow<T>(value), StoredTag<T, D>(),
               reinterpret_cast<StoredAs<T>*>(to));
  }

  const cpu::RowTile& tile_;
  const int64_t row_;
  const int64_t column_;
};
