// Which NVRTC is used, what is kept of its work, and forking while it runs. The
// NVRTC here is a fake, so no GPU is needed.

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "gemops/fuse/cuda/disk_cache.h"
#include "gemops/fuse/cuda/kernel_cache.h"
#include "gemops/fuse/cuda/nvrtc.h"
#include "gemops/fuse/fused.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/hostile/in_child.h"

namespace gemops::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;

constexpr const char* kRemedy = "pip install \"nvidia-cuda-nvrtc==13.0.*\"";

const fuse::JitKernel* Request(const std::string& text) {
  const fuse::Kernel empty = {{.sizes = {1}, .instructions = {}}};
  fuse::KernelSource source(empty, fuse::LaunchConfig(empty));
  source.text = text;
  return fuse::JitKernel::Request(source, 90);
}

class FusedNvrtcTest : public testing::Test {
 protected:
  void SetUp() override {
    fs::remove_all(folder_);
    unsetenv("GEMOPS_NVRTC");
    setenv("XDG_CACHE_HOME", "/dev/null", 1);
  }

  // Returns the path of a new copy of the fake.
  std::string Install(const std::string& release,
                      const std::string& name = "libnvrtc.so.13") const {
    fs::create_directories(folder_ / release);
    fs::copy_file(std::getenv("FAKE_NVRTC"), folder_ / release / name);
    return folder_ / release / name;
  }

  static void Choose(const std::string& path) {
    setenv("GEMOPS_NVRTC", path.c_str(), 1);
  }

  // A process chooses its NVRTC only once, so each check has a child of its
  // own. Returns what that wrote on stderr.
  static std::string StderrOfChild(absl::FunctionRef<void()> check) {
    testing::internal::CaptureStderr();
    InChild(check);
    return testing::internal::GetCapturedStderr();
  }

  // Asks for two kernels, expects both to fail, and returns the warnings.
  static std::string WarningsOfFailures(const std::string& reason) {
    return StderrOfChild([&] {
      Request("one");
      Request("another");
      const fuse::KernelCounts counts = fuse::WaitForKernels();
      EXPECT_EQ(counts.failed, 2);
      EXPECT_THAT(counts.latest_failure, HasSubstr(reason));
    });
  }

  static void ExpectOneWarning(const std::string& reason) {
    const std::string warnings = WarningsOfFailures(kRemedy);
    EXPECT_THAT(warnings, AllOf(HasSubstr(reason), HasSubstr(kRemedy)));
    EXPECT_EQ(std::ranges::count(warnings, '\n'), 1) << warnings;
  }

  const fs::path folder_ = fs::path(testing::TempDir()) / "nvrtc";
};

TEST_F(FusedNvrtcTest, AnotherReleaseIsRefusedWithOneWarning) {
  for (const char* release : {"12.0", "13.2"}) {
    Choose(Install(release));
    ExpectOneWarning(absl::StrCat("is release ", release));
  }
}

TEST_F(FusedNvrtcTest, AMissingOneGivesOneWarning) {
  Choose(folder_ / "missing.so");
  ExpectOneWarning("missing.so");
}

TEST_F(FusedNvrtcTest, AnEmptySettingAsksForNoneInSilence) {
  Choose("");
  EXPECT_EQ(WarningsOfFailures("GEMOPS_NVRTC is empty"), "");
}

TEST_F(FusedNvrtcTest, TheRightReleaseIsFoundBehindAnotherThatIsLoaded) {
  const std::string wrong = Install("13.2");
  const std::string right = Install("13.0");
  const std::string warnings = StderrOfChild([&] {
    ASSERT_NE(dlopen(wrong.c_str(), RTLD_NOW | RTLD_GLOBAL), nullptr);
    ASSERT_NE(dlopen(right.c_str(), RTLD_NOW), nullptr);
    EXPECT_EQ(fuse::Compile("any", 90).value_or(fuse::Cubin()).bytes, right);
  });
  EXPECT_EQ(warnings, "");
}

TEST_F(FusedNvrtcTest, ItsBuiltinsAreLoadedFromItsOwnFolder) {
  Choose(Install("13.0"));
  const std::string builtins = Install("13.0", "libnvrtc-builtins.so.13.0");
  InChild([&] {
    EXPECT_TRUE(fuse::Compile("any", 90).ok());
    EXPECT_NE(dlopen(builtins.c_str(), RTLD_NOW | RTLD_NOLOAD), nullptr);
  });
}

TEST_F(FusedNvrtcTest, AChildForkedDuringACompilationWaitsAndExits) {
  Choose(Install("13.0"));
  InChild([&] {
    int pipe_ends[2] = {};
    ASSERT_EQ(pipe(pipe_ends), 0);
    Request(absl::StrCat("slow ", pipe_ends[1]));
    Request("queued");
    char has_begun = 0;
    ASSERT_EQ(read(pipe_ends[0], &has_begun, 1), 1);
    InChild([] { EXPECT_EQ(fuse::WaitForKernels().failed, 0); });
    EXPECT_EQ(fuse::WaitForKernels().compiled, 2);
  });
}

TEST_F(FusedNvrtcTest, AProcessKeepsABoundedNumberOfKernels) {
  Choose(Install("13.0"));
  InChild([&] {
    const fuse::JitKernel* first = Request("0");
    for (size_t i = 1; i < fuse::kMostKernels; ++i) {
      ASSERT_NE(Request(absl::StrCat(i)), nullptr);
    }
    EXPECT_EQ(Request("one too many"), nullptr);
    EXPECT_EQ(Request("0"), first);
    const fuse::KernelCounts counts = fuse::WaitForKernels();
    EXPECT_EQ(counts.compiled, int64_t{fuse::kMostKernels});
    EXPECT_EQ(counts.failed, 1);
    EXPECT_THAT(counts.latest_failure, HasSubstr("at most 8192 kernels"));
  });
}

TEST_F(FusedNvrtcTest, TheCacheDropsWhatHasGoneUnusedForLongest) {
  setenv("XDG_CACHE_HOME", folder_.c_str(), 1);
  const fs::path kernels = folder_ / "gemops/kernels";
  const auto age = [](const fs::path& file, int hours) {
    fs::last_write_time(
        file, fs::file_time_type::clock::now() - std::chrono::hours(hours));
  };
  const fuse::CacheEntry oldest("written first, but used again");
  oldest.Write("cubin");
  age(*fs::directory_iterator(kernels), 9);
  const auto fill_half = [&](const std::string& name, int hours) {
    fs::path file = kernels / name;
    std::ofstream(file).close();
    fs::resize_file(file, fuse::kMostCacheBytes / 2);  // It stays sparse.
    age(file, hours);
    return file;
  };
  const fs::path recent = fill_half(fuse::Digest("recent"), 1);
  const fs::path stale = fill_half(fuse::Digest("stale"), 2);
  const fs::path foreign = fill_half(fuse::Digest("photo") + ".png", 3);
  ASSERT_EQ(oldest.Read(), "cubin");

  const fuse::CacheEntry newest("new");
  newest.Write("another");
  EXPECT_FALSE(fs::exists(stale));
  EXPECT_TRUE(fs::exists(recent));
  EXPECT_TRUE(fs::exists(foreign));
  EXPECT_EQ(oldest.Read(), "cubin");
  EXPECT_EQ(newest.Read(), "another");
}

}  // namespace
}  // namespace gemops::test
