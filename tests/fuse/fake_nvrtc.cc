// Stands in for NVRTC. Its release is the name of its folder, such as "13.0",
// and every cubin that it makes is its own path.

#include <dlfcn.h>
#include <unistd.h>

#include <cstddef>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <mutex>
#include <string>

namespace {

// As in NVRTC, destroying the static variables at exit needs what a compilation
// holds.
struct Statics {
  ~Statics() { const std::lock_guard lock(mutex); }

  std::mutex mutex;
} statics;

const char* OwnPath() {
  Dl_info library = {};
  dladdr(&statics, &library);
  return library.dli_fname;
}

}  // namespace

// The names are those of NVRTC, and the numbers are those of the test.
// NOLINTBEGIN(readability-identifier-naming, *-string-to-number-conversion)
extern "C" {

int nvrtcVersion(int* major, int* minor) {
  const std::string folder =
      std::filesystem::path(OwnPath()).parent_path().filename();
  return std::sscanf(folder.c_str(), "%d.%d", major, minor) != 2;
}

int nvrtcCreateProgram(const char** program, const char* source, const char*,
                       int, const char* const*, const char* const*) {
  *program = source;
  return 0;
}

// The source "slow N" writes a byte to descriptor N, and then takes a while.
int nvrtcCompileProgram(const char* program, int, const char* const*) {
  const std::lock_guard lock(statics.mutex);
  int descriptor = -1;
  if (std::sscanf(program, "slow %d", &descriptor) != 1) return 0;
  return write(descriptor, "!", 1) != 1 || usleep(300'000) != 0;
}

int nvrtcGetCUBINSize(const char*, size_t* size) {
  *size = std::strlen(OwnPath());
  return 0;
}

int nvrtcGetCUBIN(const char*, char* cubin) {
  std::string(OwnPath()).copy(cubin, std::string::npos);
  return 0;
}

int nvrtcGetProgramLogSize(const char*, size_t*) { return 0; }
int nvrtcGetProgramLog(const char*, char*) { return 0; }
int nvrtcDestroyProgram(const char**) { return 0; }

}  // extern "C"
// NOLINTEND(readability-identifier-naming, *-string-to-number-conversion)
