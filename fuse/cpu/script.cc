#include "gemops/fuse/cpu/script.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

#include "gemops/device/dtype_set.h"

namespace gemops::fuse {
namespace {

using enum Instruction::Kind;

// A few registers of float32 fit the first cache beside the next tile's inputs.
constexpr int64_t kTileElements = 1024;
// Shorter rows are gathered and computed as one long row.
constexpr int64_t kShortRow = 64;

class Writer {
 public:
  Writer(const Program& program, Script& script)
      : program_(program),
        all_(program.instructions),
        script_(script),
        sites_(all_.size(), -1),
        uses_(all_.size()) {
    for (const Instruction& each : all_) {
      for (const int operand : each.operands) ++uses_[operand];
    }
    all_uses_ = uses_;
  }

  void Write() {
    const int passes = program_.PassCount();
    for (int pass = 0; pass < passes; ++pass) {
      needed_.push_back(program_.NeededIn(pass));
    }
    // The last has only what follows the last totals.
    script_.passes.resize(passes + (program_.form == Form::kRows ? 1 : 0));
    for (pass_ = 0; pass_ < std::ssize(script_.passes); ++pass_) {
      commands_ = &script_.passes[pass_].before;
      for (int i = 0; i < std::ssize(all_); ++i) {
        const Instruction& each = all_[i];
        if (program_.IsOfRows(each) && each.stage == pass_ &&
            each.kind != kFold) {
          Write(i);
        }
      }
      commands_ = &script_.passes[pass_].each;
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
      const bool is_kept =
          sites_[i] >= 0 && (all_[i].kind != kLoad || all_[i].gathers());
      if (needed_[pass_][i] && !is_kept) order.push_back(i);
    }
    return order;
  }

  bool HasRows(uint64_t varies) const {
    return script_.tile.rows > 1 && (varies >> script_.row_axis & 1) != 0;
  }

  int Add(Site site) {
    script_.sites.push_back(site);
    return static_cast<int>(script_.sites.size()) - 1;
  }

  // Cache lines apart, so that registers do not all meet in the same sets.
  int64_t Reserve(int64_t bytes) {
    const int64_t lines = bytes / cpu::kCacheLine + 2;
    return std::exchange(script_.scratch_bytes,
                         script_.scratch_bytes + lines * cpu::kCacheLine);
  }

  int Register(DType dtype, bool has_rows, bool has_columns) {
    const int64_t size = SizeOf(dtype);
    const int64_t row_bytes = has_columns ? script_.tile.columns * size : size;
    const int64_t bytes = has_rows ? script_.tile.rows * row_bytes : row_bytes;
    const auto spare = spare_.find(bytes);
    const int64_t offset =
        spare != spare_.end() ? spare_.extract(spare).mapped() : Reserve(bytes);
    const int site =
        Add({Site::Kind::kRegister, dtype, has_rows ? row_bytes : 0,
             has_columns ? size : 0, offset});
    sizes_[site] = bytes;
    return site;
  }

  void Release(int site) {
    const auto entry = sizes_.extract(site);
    if (entry) spare_.emplace(entry.mapped(), script_.sites[site].offset);
  }

  // Whether a later pass computes something from instruction `i`, which is done
  // by then. Computing it again would cost more than the cache does.
  bool OutlivesPass(int i) const {
    for (int later = pass_ + 1; later < std::ssize(needed_); ++later) {
      for (int user = i + 1; user < std::ssize(all_); ++user) {
        if (needed_[later][user] && !needed_[pass_][user] && sites_[user] < 0 &&
            std::ranges::count(all_[user].operands, i) > 0) {
          return true;
        }
      }
    }
    return false;
  }

  // Where instruction `i` leaves its result.
  int ResultSite(int i, const Command& shape) {
    const Instruction& own = all_[i];
    if (!program_.IsOfRows(own) &&
        program_.InnerCount() > script_.tile.columns && OutlivesPass(i)) {
      const int64_t size = SizeOf(own.dtype);
      return Add({Site::Kind::kRow, own.dtype, 0, shape.has_columns ? size : 0,
                  Reserve(program_.InnerCount() * size)});
    }
    if (all_uses_[i] == 1 && i + 1 < std::ssize(all_) &&
        all_[i + 1].kind == kStore && all_[i + 1].operands[0] == i &&
        all_[i + 1].varies == own.varies && shape.has_columns) {
      const Site memory = InMemory(all_[i + 1]);
      if (SuitsLoops(memory) && memory.column_stride != 0) {
        return sites_[i + 1] = Add(memory);
      }
    }
    return Register(own.dtype, shape.has_rows, shape.has_columns);
  }

  Site InMemory(const Instruction& own) const {
    const Dims& strides = own.access.strides;
    return {.kind = Site::Kind::kMemory,
            .dtype = own.dtype,
            .row_stride = HasRows(own.varies) ? strides[script_.row_axis] : 0,
            .column_stride = strides[0],
            .access = &own.access};
  }

  bool IsFlat(const Site& site) const {
    return site.row_stride == site.column_stride * script_.tile.columns ||
           script_.tile.rows == 1;
  }

  // Whether a loop over all of a tile takes it as it is.
  bool SuitsLoops(const Site& site) const {
    return (site.column_stride == 0 ||
            site.column_stride == SizeOf(site.dtype)) &&
           (script_.tile.columns >= kShortRow || IsFlat(site));
  }

  void Emit(Command command) {
    command.is_flat = std::ranges::all_of(
        command.sites, [&](int site) { return IsFlat(script_.sites[site]); });
    commands_->push_back(std::move(command));
  }

  void Copy(int to, int from) {
    const Site& site = script_.sites[to];
    Emit({Command::Kind::kCopy,
          {to, from},
          site.row_stride != 0,
          site.column_stride != 0});
  }

  // A site with the values of `site` that a loop of `shape` can read.
  int Readable(int site, DType dtype, const Command& shape,
               bool must_be_dense) {
    const Site own = script_.sites[site];
    const int64_t step = shape.has_columns ? own.column_stride : own.row_stride;
    const bool is_dense = step == SizeOf(own.dtype);
    const bool is_even = !shape.has_columns || !shape.has_rows ||
                         script_.tile.columns >= kShortRow || IsFlat(own);
    if (own.dtype == dtype && is_even &&
        (is_dense || (step == 0 && !must_be_dense))) {
      return site;
    }
    const bool spreads = must_be_dense || !is_even;
    const int staged =
        Register(dtype, own.row_stride != 0 || (spreads && shape.has_rows),
                 own.column_stride != 0 || (spreads && shape.has_columns));
    Copy(staged, site);
    passing_.push_back(staged);
    return staged;
  }

  void Write(int i) {
    const Instruction& own = all_[i];
    const Command shape = {
        Command::Kind::kStep, {}, HasRows(own.varies), (own.varies & 1) != 0};
    if (own.kind == kNumber) {
      sites_[i] = Add({.kind = Site::Kind::kNumber,
                       .dtype = own.dtype,
                       .number = own.number});
    } else if (own.gathers()) {
      Gather(i, shape);
    } else if (own.kind == kLoad) {
      Load(i);
    } else if (own.kind == kStore) {
      if (sites_[i] < 0) Copy(Add(InMemory(own)), sites_[own.operands[0]]);
      sites_[i] = 0;
    } else if (own.kind == kFold) {
      Fold(i);
    } else if (own.kind == kCast) {
      sites_[i] = ResultSite(i, shape);
      Copy(sites_[i], sites_[own.operands[0]]);
    } else {
      Step(i, shape);
    }
    for (const int site : std::exchange(passing_, {})) Release(site);
    for (const int operand : own.operands) {
      // Those of rows last through all of a pass's tiles.
      if (--uses_[operand] == 0 && !program_.IsOfRows(all_[operand])) {
        Release(sites_[operand]);
      }
    }
  }

  void Load(int i) {
    const Site memory = InMemory(all_[i]);
    sites_[i] = Add(memory);
    if (memory.column_stride == SizeOf(memory.dtype) && IsFlat(memory) &&
        all_[i].varies == program_.all_axes()) {
      script_.passes[pass_].streams.push_back(sites_[i]);
    }
    if (memory.column_stride == 0 ||
        memory.column_stride == SizeOf(memory.dtype)) {
      return;
    }
    const int gathered = Register(memory.dtype, memory.row_stride != 0, true);
    Copy(gathered, std::exchange(sites_[i], gathered));
  }

  void Gather(int i, Command command) {
    const Instruction& own = all_[i];
    sites_[i] = ResultSite(i, command);
    command.kind = Command::Kind::kGather;
    command.sites = {sites_[i], Add(InMemory(own)), sites_[own.operands[0]]};
    command.bounds = own.bounds;
    Emit(std::move(command));
  }

  void Step(int i, Command command) {
    const Instruction& own = all_[i];
    const Arithmetic& arithmetic = own.arithmetic;
    // A selection takes its operands' bits for ints, and any but 0 for true.
    const DType dtype =
        arithmetic.selects ? BitsDType(arithmetic.dtype) : arithmetic.dtype;
    command.loops = static_cast<const cpu::MapLoops*>(
        arithmetic.kernel.cpu(arithmetic.kernel.index));
    command.iteration = std::make_shared_for_overwrite<Iteration>();
    Iteration& iteration = *command.iteration;
    iteration.dtype = dtype;
    iteration.outputs = arithmetic.outputs;
    iteration.inputs = static_cast<int>(own.operands.size());
    std::ranges::copy(arithmetic.parameters, iteration.parameters);

    command.sites.resize(arithmetic.outputs);
    for (size_t n = 0; n < own.operands.size(); ++n) {
      command.sites.push_back(Readable(sites_[own.operands[n]],
                                       arithmetic.read_as[n], command, false));
    }
    sites_[i] = ResultSite(i, command);
    if (JoinChain(i, command)) return;
    for (int n = 0; n < arithmetic.outputs; ++n) {
      if (n == own.output && own.dtype == arithmetic.dtype) {
        command.sites[n] = sites_[i];
        continue;
      }
      command.sites[n] =
          Register(arithmetic.dtype, command.has_rows, command.has_columns);
      passing_.push_back(command.sites[n]);
    }
    const int computed = command.sites[own.output];
    Emit(std::move(command));
    if (computed != sites_[i]) Copy(sites_[i], computed);
  }

  // Whether a chain can take a site as an operand of `dtype`.
  bool SuitsChains(int site, DType dtype) const {
    const Site& own = script_.sites[site];
    return own.dtype == dtype ||
           (own.kind == Site::Kind::kNumber &&
            !std::isnan(std::bit_cast<std::array<float, 2>>(own.number)[0]));
  }

  // Adds a step, whose operands' sites are set, to the chain that gives one of
  // them, or else starts a chain with it.
  bool JoinChain(int i, const Command& step) {
    const Instruction& own = all_[i];
    if (!Link::Of(own.arithmetic, 0) || !step.has_columns) return false;
    const int operands[] = {step.sites[1], step.sites[2]};
    if (!SuitsChains(operands[0], own.dtype) ||
        !SuitsChains(operands[1], own.dtype)) {
      return false;
    }
    Command chain = {Command::Kind::kChain, {}, step.has_rows, true};
    int running = script_.sites[operands[0]].column_stride != 0 ? 0 : 1;
    chain.sites = {-1, operands[running]};
    for (const int n : {0, 1}) {
      if (commands_->empty() || !chain.links.empty()) break;
      const Command& last = commands_->back();
      if (last.kind == Command::Kind::kChain && last.sites[0] == operands[n] &&
          last.has_rows == step.has_rows && all_uses_[own.operands[n]] == 1) {
        running = n;
        chain = last;
        commands_->pop_back();
      }
    }
    chain.sites[0] = sites_[i];
    chain.sites.push_back(operands[1 - running]);
    chain.links.push_back(
        {*Link::Of(own.arithmetic, running), operands[1 - running]});
    Emit(std::move(chain));
    return true;
  }

  void Fold(int i) {
    const Instruction& own = all_[i];
    Command command = {Command::Kind::kFold, {}, script_.tile.rows > 1, true};
    command.merge = own.merge;
    const int elements =
        Readable(sites_[own.operands[0]], DType::kFloat32, command, true);
    // These are never shared, since they last through all of a pass's tiles.
    const auto lasting = [&](DType dtype, int64_t count, bool by_row) {
      const int64_t size = SizeOf(dtype);
      return Add({Site::Kind::kRegister, dtype, by_row && count > 1 ? size : 0,
                  by_row ? 0 : size, Reserve(count * size)});
    };
    const bool by_rows = program_.form == Form::kRows;
    const int64_t count = by_rows ? script_.tile.rows : script_.tile.columns;
    sites_[i] = lasting(DType::kFloat32, count, by_rows);
    const int running =
        by_rows ? lasting(DType::kFloat64, count, true) : sites_[i];
    command.sites = {running, elements};
    Emit(std::move(command));
    script_.passes[pass_].totals.push_back(
        {own.merge, running, sites_[i], own.access.node});
  }

  const Program& program_;
  const std::vector<Instruction>& all_;
  Script& script_;
  std::vector<std::vector<bool>> needed_;  // For each pass.
  std::vector<int> sites_;                 // For each instruction.
  std::vector<int> uses_;                  // Those not yet written.

  std::vector<int> all_uses_;

  int pass_ = 0;
  std::vector<Command>* commands_ = nullptr;
  std::vector<int> passing_;  // Registers for the present instruction alone.
  std::map<int, int64_t> sizes_;           // Of the registers in use.
  std::multimap<int64_t, int64_t> spare_;  // Offsets, by size.
};

}  // namespace

Script::Script(const Program& program) : row_axis(program.inner_rank) {
  int64_t widest = kTileElements;
  if (program.TransposedAxis() != 0) {
    row_axis = program.TransposedAxis();
    widest = std::max(kTileElements / program.sizes[row_axis], int64_t{32});
  }
  tile.columns = std::min(program.sizes[0], widest);
  const bool has_rows =
      row_axis < program.rank() &&
      (program.form != Form::kRows || program.inner_rank == 1);
  tile.rows =
      has_rows ? std::min(kTileElements / tile.columns, program.sizes[row_axis])
               : 1;
  for (const Instruction& each : program.instructions) {
    if (each.kind == kFold || each.access.node < 0) continue;
    if (each.varies == program.all_axes()) {
      bytes_per_element += SizeOf(each.dtype);
    }
  }
  Writer(program, *this).Write();
}

}  // namespace gemops::fuse
