#include "gemops/engines/gather/engine.h"

namespace gemops::index {

const Engine* AcceleratorEngine() { return nullptr; }

}  // namespace gemops::index
