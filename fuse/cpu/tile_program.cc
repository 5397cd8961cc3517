#include "gemops/fuse/cpu/tile_program.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <iterator>
#include <map>
#include <optional>
#include <utility>

#include "absl/types/span.h"
#include "gemops/device/dtype_set.h"
#include "gemops/engines/reduce/cpu/tiling.h"

namespace gemops::fuse {
namespace {

using enum Opcode;

// Shorter rows are gathered and computed as one long row.
constexpr int64_t kLeastLoneRow = 64;
// A reduction of narrow columns counts on that; see needs_dense_rows().
static_assert(kLeastLoneRow >= cpu::kShortRow);
// In ops for each tile, not counting those that only store a result.
constexpr int kShortPass = 3;

class Writer {
 public:
  Writer(const Kernel& kernel, TileProgram& program)
      : kernel_(kernel),
        all_(kernel.instructions),
        program_(program),
        tiling_(program.tiling),
        locations_(all_.size(), -1),
        uses_(all_.size()) {
    for (const Instruction& each : all_) {
      for (const int operand : each.operands) ++uses_[operand];
    }
    all_uses_ = uses_;
  }

  void Write() {
    const int passes = kernel_.PassCount();
    for (int pass = 0; pass < passes; ++pass) {
      needed_.push_back(kernel_.NeededIn(pass));
    }
    // A kernel of rows ends with one more pass, for the steps that only use the
    // last totals.
    program_.passes.resize(passes +
                           (kernel_.traversal == Traversal::kRows ? 1 : 0));
    for (pass_ = 0; pass_ < std::ssize(program_.passes); ++pass_) {
      ops_ = &program_.passes[pass_].before;
      for (int i = 0; i < std::ssize(all_); ++i) {
        const Instruction& each = all_[i];
        if (kernel_.IsPerRow(each) && each.stage == pass_ &&
            each.opcode != kReduce) {
          Write(i);
        }
      }
      ops_ = &program_.passes[pass_].each;
      for (const int i : pass_ < passes ? InOrder() : std::vector<int>()) {
        Write(i);
      }
      program_.passes[pass_].is_short =
          std::ssize(*ops_) - CountCopiesToMemory() <= kShortPass;
    }
  }

 private:
  int64_t CountCopiesToMemory() const {
    return std::ranges::count_if(*ops_, [&](const TileOp& op) {
      return op.kind == TileOp::Kind::kCopy &&
             program_.locations[op.locations[0]].kind ==
                 Location::Kind::kMemory;
    });
  }

  // What this pass has yet to do for each element.
  std::vector<int> InOrder() const {
    std::vector<int> order;
    for (int i = 0; i < std::ssize(all_); ++i) {
      if (needed_[pass_][i] && !IsKept(i)) order.push_back(i);
    }
    return order;
  }

  // Whether an earlier pass has left instruction `i`'s values for this one, or
  // the values of all its users.
  bool IsKept(int i) const {
    if (locations_[i] < 0) return false;
    if (all_[i].opcode != kLoad || uses_[i] == 0) return true;
    return !RowsTakeSeveralTiles() &&
           program_.locations[locations_[i]].kind == Location::Kind::kRegister;
  }

  bool RowsTakeSeveralTiles() const {
    return kernel_.InnerCount() > program_.tile.columns;
  }

  // An empty op whose `has_rows` and `has_columns` say where `own` varies.
  TileOp ShapeOf(const Instruction& own) const {
    return {TileOp::Kind::kMap,
            {},
            tiling_.rows.SpansAnyOf(own.varying_axes),
            tiling_.columns.SpansAnyOf(own.varying_axes)};
  }

  int Add(Location location) {
    program_.locations.push_back(location);
    return static_cast<int>(program_.locations.size()) - 1;
  }

  // Reserves scratch memory. A spare cache line after each register keeps them
  // from all falling into the same cache sets.
  int64_t Reserve(int64_t bytes) {
    const int64_t lines = bytes / cpu::kCacheLine + 2;
    return std::exchange(program_.scratch_bytes,
                         program_.scratch_bytes + lines * cpu::kCacheLine);
  }

  int Register(DType dtype, bool has_rows, bool has_columns) {
    const int64_t size = SizeOf(dtype);
    const int64_t row_bytes = has_columns ? program_.tile.columns * size : size;
    const int64_t bytes = has_rows ? program_.tile.rows * row_bytes : row_bytes;
    const auto spare = spare_.find(bytes);
    const int64_t offset =
        spare != spare_.end() ? spare_.extract(spare).mapped() : Reserve(bytes);
    const int location =
        Add({Location::Kind::kRegister, dtype, has_rows ? row_bytes : 0,
             has_columns ? size : 0, offset});
    sizes_[location] = bytes;
    return location;
  }

  void Release(int location) {
    const auto entry = sizes_.extract(location);
    if (entry) {
      spare_.emplace(entry.mapped(), program_.locations[location].offset);
    }
  }

  // Whether a later pass computes something from instruction `i`, which is done
  // by then. Computing it again would cost more than the cache does.
  bool OutlivesPass(int i) const {
    for (int later = pass_ + 1; later < std::ssize(needed_); ++later) {
      for (int user = i + 1; user < std::ssize(all_); ++user) {
        if (needed_[later][user] && !needed_[pass_][user] &&
            locations_[user] < 0 &&
            std::ranges::count(all_[user].operands, i) > 0) {
          return true;
        }
      }
    }
    return false;
  }

  // Where instruction `i` leaves its result.
  int ResultLocation(int i, const TileOp& shape) {
    const Instruction& own = all_[i];
    if (!kernel_.IsPerRow(own) && RowsTakeSeveralTiles() && OutlivesPass(i)) {
      const int64_t size = SizeOf(own.dtype);
      return Add({Location::Kind::kRow, own.dtype, 0,
                  shape.has_columns ? size : 0,
                  Reserve(kernel_.InnerCount() * size)});
    }
    if (all_uses_[i] == 1 && i + 1 < std::ssize(all_) &&
        all_[i + 1].opcode == kStore && all_[i + 1].operands[0] == i &&
        all_[i + 1].varying_axes == own.varying_axes && shape.has_columns) {
      const Location memory = InMemory(all_[i + 1]);
      if (SuitsLoops(memory) && memory.column_stride != 0) {
        return locations_[i + 1] = Add(memory);
      }
    }
    return Register(own.dtype, shape.has_rows, shape.has_columns);
  }

  Location InMemory(const Instruction& own) const {
    const std::optional<int64_t> down =
        tiling_.rows.StrideOf(own.access.strides);
    const std::optional<int64_t> across =
        tiling_.columns.StrideOf(own.access.strides);
    return {.kind = Location::Kind::kMemory,
            .dtype = own.dtype,
            .row_stride = down.value_or(0),
            .column_stride = across.value_or(0),
            .access = &own.access,
            .is_matrix = down && across};
  }

  bool IsFlat(const Location& location) const {
    return location.row_stride ==
               location.column_stride * program_.tile.columns ||
           program_.tile.rows == 1;
  }

  // Whether an op's loop can read or write a whole tile there, with no staging.
  bool SuitsLoops(const Location& location) const {
    return location.is_matrix &&
           (location.column_stride == 0 ||
            location.column_stride == SizeOf(location.dtype)) &&
           (program_.tile.columns >= kLeastLoneRow || IsFlat(location));
  }

  // Whether it is dense memory that runs on in the next tile.
  bool IsStream(int location) const {
    const Location& own = program_.locations[location];
    return own.kind == Location::Kind::kMemory && own.is_matrix &&
           own.column_stride == SizeOf(own.dtype) && IsFlat(own) &&
           std::ranges::count(own.access->strides, 0) == 0;
  }

  void Emit(TileOp op) {
    op.is_flat = std::ranges::all_of(op.locations, [&](int location) {
      return IsFlat(program_.locations[location]);
    });
    op.streams.clear();
    // To prefetch the result would read lines that streaming stores skip.
    for (const int operand : absl::MakeSpan(op.locations).subspan(1)) {
      if (IsStream(operand) && std::ranges::count(op.streams, operand) == 0) {
        op.streams.push_back(operand);
      }
    }
    ops_->push_back(std::move(op));
  }

  // The planes of the axes that `op` covers.
  Planes PlanesOf(const TileOp& op) const {
    Planes planes;
    const auto add = [&](const Side& side, int64_t Location::* stride) {
      for (int64_t inside = 1; const int64_t axis : side.spanned()) {
        Planes::Axis& added = planes.axes.emplace_back(Planes::Axis{axis});
        for (size_t n = 0; n < op.locations.size(); ++n) {
          const Location& own = program_.locations[op.locations[n]];
          added.strides[n] = own.kind == Location::Kind::kMemory
                                 ? own.access->strides[axis]
                                 : own.*stride * inside;
        }
        inside *= kernel_.sizes[axis];
      }
    };
    if (op.has_columns) add(tiling_.columns, &Location::column_stride);
    if (op.has_rows) add(tiling_.rows, &Location::row_stride);
    planes.Arrange(kernel_, tiling_.first, op.predicated_axes);
    return planes;
  }

  void Copy(int to, int from, const TileOp& shape) {
    TileOp op = {
        TileOp::Kind::kCopy, {to, from}, shape.has_rows, shape.has_columns};
    if (!program_.locations[to].is_matrix ||
        !program_.locations[from].is_matrix) {
      op.planes = PlanesOf(op);
    }
    Emit(std::move(op));
  }

  // A location with the values of `location` that a loop of `shape` can read.
  int Readable(int location, DType dtype, const TileOp& shape,
               bool must_be_dense) {
    const Location own = program_.locations[location];
    const int64_t step = shape.has_columns ? own.column_stride : own.row_stride;
    const bool is_dense = step == SizeOf(own.dtype);
    const bool is_even = !shape.has_columns || !shape.has_rows ||
                         program_.tile.columns >= kLeastLoneRow || IsFlat(own);
    if (own.dtype == dtype && is_even &&
        (is_dense || (step == 0 && !must_be_dense))) {
      return location;
    }
    const bool spreads = must_be_dense || !is_even;
    const TileOp copy = {
        TileOp::Kind::kCopy,
        {},
        own.row_stride != 0 || (spreads && shape.has_rows),
        own.column_stride != 0 || (spreads && shape.has_columns)};
    const int staged = Register(dtype, copy.has_rows, copy.has_columns);
    Copy(staged, location, copy);
    passing_.push_back(staged);
    return staged;
  }

  void Write(int i) {
    const Instruction& own = all_[i];
    const TileOp shape = ShapeOf(own);
    if (own.opcode == kConstant) {
      locations_[i] =
          Add({.kind = Location::Kind::kConstant,
               .dtype = own.dtype,
               .number = std::bit_cast<Immediate>(own.immediates[0])});
    } else if (own.opcode == kGather) {
      LoadByOperand(i, ResultLocation(i, shape), shape);
    } else if (own.opcode == kPredicatedLoad) {
      PredicatedLoad(i, shape);
    } else if (own.opcode == kLoad) {
      Load(i, shape);
    } else if (own.opcode == kStore) {
      if (locations_[i] < 0) {
        Copy(Add(InMemory(own)), locations_[own.operands[0]], shape);
      }
      locations_[i] = 0;
    } else if (own.opcode == kReduce) {
      Reduce(i);
    } else if (own.opcode == kCast) {
      locations_[i] = ResultLocation(i, shape);
      Copy(locations_[i], locations_[own.operands[0]], shape);
    } else {
      Step(i, shape);
    }
    for (const int location : std::exchange(passing_, {})) Release(location);
    for (const int operand : own.operands) {
      // A value for each row is needed by all of a pass's tiles.
      if (--uses_[operand] == 0 && !kernel_.IsPerRow(all_[operand])) {
        Release(locations_[operand]);
      }
    }
  }

  void Load(int i, const TileOp& shape) {
    const Location memory = InMemory(all_[i]);
    locations_[i] = Add(memory);
    const bool is_dense = memory.column_stride == SizeOf(memory.dtype);
    if (IsStream(locations_[i])) {
      program_.passes[pass_].streams.push_back(locations_[i]);
    }
    // A load with several users is copied to a register once, not by each.
    const bool needs_staging = shape.has_columns &&
                               (shape.has_rows || !is_dense) &&
                               !SuitsLoops(memory);
    if (memory.is_matrix && !(needs_staging && all_uses_[i] > 1)) return;
    if (OnlyGathersUse(i)) return;
    const int staged =
        Register(memory.dtype, shape.has_rows, shape.has_columns);
    Copy(staged, std::exchange(locations_[i], staged), shape);
  }

  // A gather walks its indices plane by plane, wherever they are.
  bool OnlyGathersUse(int i) const {
    return std::ranges::all_of(all_, [&](const Instruction& user) {
      return user.opcode == kGather ||
             std::ranges::count(user.operands, i) == 0;
    });
  }

  // Whether predicated load `i` and those that are pasted over it read memory
  // at every position, as the parts of a roll do. Their windows never overlap.
  bool IsCovered(int i) const {
    int64_t covered = 0;
    for (int part = i; part < std::ssize(all_); ++part) {
      const Instruction& own = all_[part];
      if (part > i &&
          (own.opcode != kPredicatedLoad || own.operands[0] != part - 1 ||
           all_uses_[part - 1] > 1)) {
        break;
      }
      int64_t volume = 1;
      for (int axis = 0; axis < kernel_.rank(); ++axis) {
        volume *= WindowOf(own, axis).end - WindowOf(own, axis).begin;
      }
      covered += volume;
    }
    return covered == kernel_.InnerCount() * kernel_.OuterCount();
  }

  void PredicatedLoad(int i, TileOp op) {
    const int outside = all_[i].operands[0];
    op.predicated_axes = kernel_.PredicatedAxes(all_[i]);
    int result = ResultLocation(i, op);
    if (all_[outside].opcode == kConstant) {
      op.copies_outside = !IsCovered(i);
    } else if (all_uses_[outside] == 1 &&
               all_[outside].varying_axes == all_[i].varying_axes &&
               sizes_.contains(result) &&
               sizes_.contains(locations_[outside])) {
      // Both are registers of one shape, so it pastes over its operand.
      Release(result);
      result = Add(program_.locations[locations_[outside]]);
      sizes_[result] = sizes_.extract(locations_[outside]).mapped();
      op.copies_outside = false;
    }
    LoadByOperand(i, result, op);
  }

  void LoadByOperand(int i, int result, TileOp op) {
    const Instruction& own = all_[i];
    locations_[i] = result;
    op.kind = own.opcode == kGather ? TileOp::Kind::kGather
                                    : TileOp::Kind::kPredicatedLoad;
    op.locations = {locations_[i], Add(InMemory(own)),
                    locations_[own.operands[0]]};
    op.load = &own;
    op.planes = PlanesOf(op);
    Emit(std::move(op));
  }

  void Step(int i, TileOp op) {
    const Instruction& own = all_[i];
    const Arithmetic& arithmetic = own.arithmetic;
    // A selection takes its operands' bits for ints, and any but 0 for true.
    const DType dtype =
        arithmetic.selects ? BitsDType(arithmetic.dtype) : arithmetic.dtype;
    op.loops = static_cast<const cpu::MapLoops*>(
        arithmetic.kernel.cpu(arithmetic.kernel.index));
    op.iteration = std::make_shared_for_overwrite<Iteration>();
    Iteration& iteration = *op.iteration;
    iteration.dtype = dtype;
    iteration.outputs = arithmetic.outputs;
    iteration.inputs = static_cast<int>(own.operands.size());
    SetParameters(own, iteration);

    op.locations.resize(arithmetic.outputs);
    for (size_t n = 0; n < own.operands.size(); ++n) {
      op.locations.push_back(Readable(locations_[own.operands[n]],
                                      arithmetic.read_as[n], op, false));
    }
    locations_[i] = ResultLocation(i, op);
    if (JoinChain(i, op)) return;
    for (int n = 0; n < arithmetic.outputs; ++n) {
      if (n == own.output && own.dtype == arithmetic.dtype) {
        op.locations[n] = locations_[i];
        continue;
      }
      op.locations[n] = Register(arithmetic.dtype, op.has_rows, op.has_columns);
      passing_.push_back(op.locations[n]);
    }
    const int computed = op.locations[own.output];
    Emit(op);
    if (computed != locations_[i]) Copy(locations_[i], computed, op);
  }

  // Whether a chain can take a location as an operand of `dtype`.
  bool SuitsChains(int location, DType dtype) const {
    const Location& own = program_.locations[location];
    return own.dtype == dtype ||
           (own.kind == Location::Kind::kConstant &&
            !std::isnan(std::bit_cast<std::array<float, 2>>(own.number)[0]));
  }

  // Adds a step, whose operands' locations are set, to the chain that gives one
  // of them, or else starts a chain with it. Until a second step joins that, it
  // stays a call of the op's own loop, which is faster.
  bool JoinChain(int i, TileOp op) {
    const Instruction& own = all_[i];
    if (!ChainStep::Of(own.arithmetic, 0) || !op.has_columns) return false;
    const int operands[] = {op.locations[1], op.locations[2]};
    if (!SuitsChains(operands[0], own.dtype) ||
        !SuitsChains(operands[1], own.dtype)) {
      return false;
    }
    int running = program_.locations[operands[0]].column_stride != 0 ? 0 : 1;
    op.start = operands[running];
    for (const int n : {0, 1}) {
      if (ops_->empty() || !op.steps.empty()) break;
      const TileOp& last = ops_->back();
      if (!last.steps.empty() && last.locations[0] == operands[n] &&
          last.has_rows == op.has_rows && all_uses_[own.operands[n]] == 1) {
        running = n;
        op = last;
        op.kind = TileOp::Kind::kChain;
        op.locations.push_back(operands[1 - n]);
        ops_->pop_back();
      }
    }
    op.locations[0] = locations_[i];
    op.steps.push_back(
        {*ChainStep::Of(own.arithmetic, running), operands[1 - running]});
    Emit(std::move(op));
    return true;
  }

  void Reduce(int i) {
    const Instruction& own = all_[i];
    const TileReduction reduction(kernel_, own, program_.tile);
    std::vector<Pass::Total>& totals = program_.passes[pass_].totals;
    TileOp op = {TileOp::Kind::kReduce, {}, program_.tile.rows > 1, true};
    op.total = static_cast<int>(totals.size());
    const int elements = locations_[own.operands[0]];
    op.locations = {reduction.needs_dense_rows()
                        ? Readable(elements, own.dtype, op, true)
                        : elements};
    Emit(op);

    // This memory is never reused, since totals build up over all of a pass's
    // tiles.
    totals.push_back({reduction, Reserve(reduction.TotalsBytes()),
                      Reserve(reduction.WorkBytes()), own.access.node});
    // Only the totals of rows are used in the same kernel.
    locations_[i] =
        Add({Location::Kind::kRegister, own.dtype,
             op.has_rows ? SizeOf(own.dtype) : 0, 0, totals.back().totals});
  }

  const Kernel& kernel_;
  const std::vector<Instruction>& all_;
  TileProgram& program_;
  const Tiling& tiling_;
  std::vector<std::vector<bool>> needed_;  // For each pass.
  std::vector<int> locations_;             // For each instruction.
  std::vector<int>
      uses_;  // For each instruction, its users that have no op yet.

  std::vector<int> all_uses_;

  int pass_ = 0;
  std::vector<TileOp>* ops_ = nullptr;
  std::vector<int> passing_;  // Registers for the present instruction alone.
  std::map<int, int64_t> sizes_;           // Of the registers in use.
  std::multimap<int64_t, int64_t> spare_;  // Offsets, by size.
};

}  // namespace

TileProgram::TileProgram(const Kernel& kernel) : tiling(kernel) {
  Writer(kernel, *this).Write();
}

}  // namespace gemops::fuse
