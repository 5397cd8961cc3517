#include "gemops/fuse/cpu/tile_program.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

#include "gemops/device/dtype_set.h"

namespace gemops::fuse {
namespace {

using enum Opcode;

// A few registers of float32 fit the first cache beside the next tile's inputs.
constexpr int64_t kTileElements = 1024;
// Shorter rows are gathered and computed as one long row.
constexpr int64_t kShortRow = 64;

class Writer {
 public:
  Writer(const Kernel& kernel, TileProgram& program)
      : kernel_(kernel),
        all_(kernel.instructions),
        program_(program),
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
    }
  }

 private:
  // What this pass has yet to do for each element.
  std::vector<int> InOrder() const {
    std::vector<int> order;
    for (int i = 0; i < std::ssize(all_); ++i) {
      const bool is_kept = locations_[i] >= 0 && all_[i].opcode != kLoad;
      if (needed_[pass_][i] && !is_kept) order.push_back(i);
    }
    return order;
  }

  bool HasRows(uint64_t varying_axes) const {
    return program_.tile.rows > 1 &&
           (varying_axes >> program_.row_axis & 1) != 0;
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
    if (!kernel_.IsPerRow(own) &&
        kernel_.InnerCount() > program_.tile.columns && OutlivesPass(i)) {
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
    const Dims& strides = own.access.strides;
    return {.kind = Location::Kind::kMemory,
            .dtype = own.dtype,
            .row_stride =
                HasRows(own.varying_axes) ? strides[program_.row_axis] : 0,
            .column_stride = strides[0],
            .access = &own.access};
  }

  bool IsFlat(const Location& location) const {
    return location.row_stride ==
               location.column_stride * program_.tile.columns ||
           program_.tile.rows == 1;
  }

  // Whether an op's loop can read or write a whole tile there, with no staging.
  bool SuitsLoops(const Location& location) const {
    return (location.column_stride == 0 ||
            location.column_stride == SizeOf(location.dtype)) &&
           (program_.tile.columns >= kShortRow || IsFlat(location));
  }

  void Emit(TileOp op) {
    op.is_flat = std::ranges::all_of(op.locations, [&](int location) {
      return IsFlat(program_.locations[location]);
    });
    ops_->push_back(std::move(op));
  }

  void Copy(int to, int from) {
    const Location& location = program_.locations[to];
    Emit({TileOp::Kind::kCopy,
          {to, from},
          location.row_stride != 0,
          location.column_stride != 0});
  }

  // A location with the values of `location` that a loop of `shape` can read.
  int Readable(int location, DType dtype, const TileOp& shape,
               bool must_be_dense) {
    const Location own = program_.locations[location];
    const int64_t step = shape.has_columns ? own.column_stride : own.row_stride;
    const bool is_dense = step == SizeOf(own.dtype);
    const bool is_even = !shape.has_columns || !shape.has_rows ||
                         program_.tile.columns >= kShortRow || IsFlat(own);
    if (own.dtype == dtype && is_even &&
        (is_dense || (step == 0 && !must_be_dense))) {
      return location;
    }
    const bool spreads = must_be_dense || !is_even;
    const int staged =
        Register(dtype, own.row_stride != 0 || (spreads && shape.has_rows),
                 own.column_stride != 0 || (spreads && shape.has_columns));
    Copy(staged, location);
    passing_.push_back(staged);
    return staged;
  }

  void Write(int i) {
    const Instruction& own = all_[i];
    const TileOp shape = {TileOp::Kind::kMap,
                          {},
                          HasRows(own.varying_axes),
                          (own.varying_axes & 1) != 0};
    if (own.opcode == kConstant) {
      locations_[i] =
          Add({.kind = Location::Kind::kConstant,
               .dtype = own.dtype,
               .number = std::bit_cast<Immediate>(own.immediates[0])});
    } else if (own.opcode == kGather || own.opcode == kPredicatedLoad) {
      LoadByOperand(i, shape);
    } else if (own.opcode == kLoad) {
      Load(i);
    } else if (own.opcode == kStore) {
      if (locations_[i] < 0) {
        Copy(Add(InMemory(own)), locations_[own.operands[0]]);
      }
      locations_[i] = 0;
    } else if (own.opcode == kReduce) {
      Reduce(i);
    } else if (own.opcode == kCast) {
      locations_[i] = ResultLocation(i, shape);
      Copy(locations_[i], locations_[own.operands[0]]);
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

  void Load(int i) {
    const Location memory = InMemory(all_[i]);
    locations_[i] = Add(memory);
    if (memory.column_stride == SizeOf(memory.dtype) && IsFlat(memory) &&
        all_[i].varying_axes == kernel_.all_axes()) {
      program_.passes[pass_].streams.push_back(locations_[i]);
    }
    if (memory.column_stride == 0 ||
        memory.column_stride == SizeOf(memory.dtype)) {
      return;
    }
    const int gathered = Register(memory.dtype, memory.row_stride != 0, true);
    Copy(gathered, std::exchange(locations_[i], gathered));
  }

  void LoadByOperand(int i, TileOp op) {
    const Instruction& own = all_[i];
    locations_[i] = ResultLocation(i, op);
    op.kind = own.opcode == kGather ? TileOp::Kind::kGather
                                    : TileOp::Kind::kPredicatedLoad;
    op.locations = {locations_[i], Add(InMemory(own)),
                    locations_[own.operands[0]]};
    op.load = &own;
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
    Emit(std::move(op));
    if (computed != locations_[i]) Copy(locations_[i], computed);
  }

  // Whether a chain can take a location as an operand of `dtype`.
  bool SuitsChains(int location, DType dtype) const {
    const Location& own = program_.locations[location];
    return own.dtype == dtype ||
           (own.kind == Location::Kind::kConstant &&
            !std::isnan(std::bit_cast<std::array<float, 2>>(own.number)[0]));
  }

  // Adds a step, whose operands' locations are set, to the chain that gives one
  // of them, or else starts a chain with it.
  bool JoinChain(int i, const TileOp& step) {
    const Instruction& own = all_[i];
    if (!ChainStep::Of(own.arithmetic, 0) || !step.has_columns) return false;
    const int operands[] = {step.locations[1], step.locations[2]};
    if (!SuitsChains(operands[0], own.dtype) ||
        !SuitsChains(operands[1], own.dtype)) {
      return false;
    }
    TileOp chain = {TileOp::Kind::kChain, {}, step.has_rows, true};
    int running = program_.locations[operands[0]].column_stride != 0 ? 0 : 1;
    chain.locations = {-1, operands[running]};
    for (const int n : {0, 1}) {
      if (ops_->empty() || !chain.steps.empty()) break;
      const TileOp& last = ops_->back();
      if (last.kind == TileOp::Kind::kChain &&
          last.locations[0] == operands[n] && last.has_rows == step.has_rows &&
          all_uses_[own.operands[n]] == 1) {
        running = n;
        chain = last;
        ops_->pop_back();
      }
    }
    chain.locations[0] = locations_[i];
    chain.locations.push_back(operands[1 - running]);
    chain.steps.push_back(
        {*ChainStep::Of(own.arithmetic, running), operands[1 - running]});
    Emit(std::move(chain));
    return true;
  }

  void Reduce(int i) {
    const Instruction& own = all_[i];
    TileOp op = {TileOp::Kind::kReduce, {}, program_.tile.rows > 1, true};
    op.reduce_op = own.reduce_op;
    const int elements =
        Readable(locations_[own.operands[0]], DType::kFloat32, op, true);
    // The totals' registers are never reused, since they build up over all of a
    // pass's tiles.
    const auto lasting = [&](DType dtype, int64_t count, bool by_row) {
      const int64_t size = SizeOf(dtype);
      return Add({Location::Kind::kRegister, dtype,
                  by_row && count > 1 ? size : 0, by_row ? 0 : size,
                  Reserve(count * size)});
    };
    const bool by_rows = kernel_.traversal == Traversal::kRows;
    const int64_t count = by_rows ? program_.tile.rows : program_.tile.columns;
    locations_[i] = lasting(DType::kFloat32, count, by_rows);
    const int running =
        by_rows ? lasting(DType::kFloat64, count, true) : locations_[i];
    op.locations = {running, elements};
    Emit(std::move(op));
    program_.passes[pass_].totals.push_back(
        {own.reduce_op, running, locations_[i], own.access.node});
  }

  const Kernel& kernel_;
  const std::vector<Instruction>& all_;
  TileProgram& program_;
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

TileProgram::TileProgram(const Kernel& kernel) : row_axis(kernel.inner_rank) {
  int64_t widest = kTileElements;
  if (kernel.TransposedAxis() != 0) {
    row_axis = kernel.TransposedAxis();
    widest = std::max(kTileElements / kernel.sizes[row_axis], int64_t{32});
  }
  tile.columns = std::min(kernel.sizes[0], widest);
  const bool has_rows =
      row_axis < kernel.rank() &&
      (kernel.traversal != Traversal::kRows || kernel.inner_rank == 1);
  tile.rows =
      has_rows ? std::min(kTileElements / tile.columns, kernel.sizes[row_axis])
               : 1;
  for (const Instruction& each : kernel.instructions) {
    if (each.opcode == kReduce || each.access.node < 0) continue;
    if (each.varying_axes == kernel.all_axes()) {
      bytes_per_element += SizeOf(each.dtype);
    }
  }
  Writer(kernel, *this).Write();
}

}  // namespace gemops::fuse
