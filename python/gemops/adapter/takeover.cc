// What Python calls, through ctypes and one thread at a time.

#include <c10/util/Exception.h>

#include <exception>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "ops.h"

namespace gemops::adapter {
namespace {

// PyTorch warns when a kernel is overridden, which here is the point.
class NoWarnings final : public c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

std::unique_ptr<torch::Library> TakeOver(std::string_view op, bool with_cuda) {
  NoWarnings no_warnings;
  const c10::WarningUtils::WarningHandlerGuard guard(&no_warnings);
  auto library = std::make_unique<torch::Library>(torch::Library::IMPL, "aten",
                                                  std::nullopt, "gemops", 0);
  for (Overload* overload : Overloads()) {
    if (overload->op() != op) continue;
    overload->Register(*library, c10::DispatchKey::CPU);
    if (with_cuda) overload->Register(*library, c10::DispatchKey::CUDA);
  }
  return library;
}

// Destroying an op's library gives the op back.
auto& libraries = *new std::map<std::string, std::unique_ptr<torch::Library>>;

// Keeps the text until the next call, by when Python has copied it.
const char* Lend(std::string text) {
  static std::string lent;
  lent = std::move(text);
  return lent.c_str();
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

struct GemopsOverloadInfo {
  const char* op;
  const char* name;
  int64_t handled;
  int64_t fallback;
  const char* reason;
};

// Returns the error, or null.
const char* GemopsTakeOver(const char* op, bool with_cuda) {
  try {
    libraries[op] = TakeOver(op, with_cuda);
    return nullptr;
  } catch (const std::exception& error) {
    return Lend(error.what());
  }
}

void GemopsGiveBack(const char* op) { libraries.erase(op); }

int GemopsOverloadCount() { return static_cast<int>(Overloads().size()); }

GemopsOverloadInfo GemopsDescribeOverload(int index) {
  const Overload& overload = *Overloads()[index];
  return {overload.op(), overload.name().c_str(), overload.handled(),
          overload.fallbacks(), Lend(overload.latest_fallback_reason())};
}

void GemopsResetStats() {
  for (Overload* overload : Overloads()) overload->ResetStats();
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace gemops::adapter
