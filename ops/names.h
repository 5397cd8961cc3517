// Reading names from a signature while compiling. Free of Abseil, for nvcc.

#ifndef GEMOPS_OPS_NAMES_H_
#define GEMOPS_OPS_NAMES_H_

#include <array>
#include <string_view>

namespace gemops {

inline constexpr int kMaxArguments = 16;

struct ArgumentNames {
  // The names between the parentheses of "add(a, b, alpha)".
  constexpr explicit ArgumentNames(std::string_view signature) {
    std::string_view rest = signature.substr(signature.find('('));
    while (rest.size() > 1) {
      rest.remove_prefix(rest.find_first_not_of("(, "));
      names[count] = rest.substr(0, rest.find_first_of(",)"));
      rest.remove_prefix(names[count++].size());
    }
  }

  std::array<std::string_view, kMaxArguments> names = {};
  int count = 0;
};

}  // namespace gemops

#endif  // GEMOPS_OPS_NAMES_H_
