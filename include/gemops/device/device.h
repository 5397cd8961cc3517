#ifndef GEMOPS_DEVICE_DEVICE_H_
#define GEMOPS_DEVICE_DEVICE_H_

#include <iosfwd>
#include <string>
#include <string_view>

namespace gemops {

// Where memory lives: the host, or one of the linked vendor's accelerators.
class Device {
 public:
  static constexpr Device Cpu() { return Device(Kind::kCpu, 0); }
  static constexpr Device Accelerator(int index = 0) {
    return Device(Kind::kAccelerator, index);
  }

  constexpr bool is_cpu() const { return kind_ == Kind::kCpu; }
  constexpr int index() const { return index_; }

  // "cpu", or the vendor and the index, such as "cuda:0".
  std::string ToString() const;

  friend constexpr bool operator==(Device, Device) = default;

  template <class Sink>
  friend void AbslStringify(Sink& sink, Device device) {
    sink.Append(device.ToString());
  }

 private:
  enum class Kind { kCpu, kAccelerator };

  constexpr Device(Kind kind, int index) : kind_(kind), index_(index) {}

  Kind kind_;
  int index_;
};

std::ostream& operator<<(std::ostream& stream, Device device);

// The accelerator back end in this build: "cuda", an external vendor's name,
// or "none".
std::string_view VendorName();

// The Highway target that CPU ops run on here, such as "AVX2".
std::string_view SimdTargetName();

}  // namespace gemops

#endif  // GEMOPS_DEVICE_DEVICE_H_
