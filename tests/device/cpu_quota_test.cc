#include "gemops/device/cpu/cpu_quota.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"

namespace gemops::test {
namespace {

constexpr int kCpus = 64;

// Each test makes the files that Linux would show, under a folder of its own.
class CpuQuotaTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void Write(std::string_view path, std::string_view text) const {
    const std::filesystem::path file = absl::StrCat(root_, path);
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << text << '\n';
  }

  // Mounts cgroup v2's `top` at /sys/fs/cgroup, with the process in `own`.
  void MountV2(std::string_view top, std::string_view own) const {
    Write("/proc/self/mountinfo",
          absl::StrCat("22 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 22 0:26 ", top,
                       " /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw"));
    Write("/proc/self/cgroup", absl::StrCat("0::", own));
  }

  int Limit() const { return cpu::LimitToCpuQuota(kCpus, root_); }

 private:
  const std::string root_ =
      absl::StrCat(testing::TempDir(), "/cpu_quota_", getpid());
};

TEST_F(CpuQuotaTest, RoundsUpToWholeCpus) {
  MountV2("/", "/");
  Write("/sys/fs/cgroup/cpu.max", "200000 100000");
  EXPECT_EQ(Limit(), 2);
  Write("/sys/fs/cgroup/cpu.max", "125000 50000");
  EXPECT_EQ(Limit(), 3);
  Write("/sys/fs/cgroup/cpu.max", "1000 100000");
  EXPECT_EQ(Limit(), 1);
}

TEST_F(CpuQuotaTest, NeverAddsCpus) {
  MountV2("/", "/");
  Write("/sys/fs/cgroup/cpu.max", "9223372036854775807 1");
  EXPECT_EQ(Limit(), kCpus);
}

TEST_F(CpuQuotaTest, IsTheLeastOfAllAncestors) {
  MountV2("/", "/pods/pod:1/job");
  Write("/sys/fs/cgroup/pods/cpu.max", "800000 100000");
  Write("/sys/fs/cgroup/pods/other/cpu.max", "100000 100000");
  Write("/sys/fs/cgroup/pods/pod:1/cpu.max", "400000 100000");
  Write("/sys/fs/cgroup/pods/pod:1/job/cpu.max", "max 100000");
  EXPECT_EQ(Limit(), 4);
  Write("/sys/fs/cgroup/pods/pod:1/job/cpu.max", "300000 100000");
  EXPECT_EQ(Limit(), 3);
}

TEST_F(CpuQuotaTest, FollowsAMountOfPartOfTheHierarchy) {
  MountV2(R"(/my\040pod\134x2d1)", R"(/my pod\x2d1/job)");
  Write("/sys/fs/cgroup/job/cpu.max", "500000 100000");
  EXPECT_EQ(Limit(), 5);
}

TEST_F(CpuQuotaTest, IgnoresAMountThatTheProcessIsNotUnder) {
  Write("/sys/fs/cgroup/cpu.max", "100000 100000");
  MountV2("/pod", "/other");
  EXPECT_EQ(Limit(), kCpus);
  MountV2("/pod", "/pod2");
  EXPECT_EQ(Limit(), kCpus);
  MountV2("/", "/../other");
  EXPECT_EQ(Limit(), kCpus);
}

TEST_F(CpuQuotaTest, ReadsV1BesideV2) {
  Write("/proc/self/mountinfo",
        "31 30 0:27 / /cg/unified rw - cgroup2 cgroup2 rw\n"
        "32 30 0:28 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
        "33 30 0:29 /docker /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct");
  Write("/proc/self/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/docker/job\n0::/");
  Write("/cg/cpu,cpuacct/job/cpu.cfs_quota_us", "-1");
  Write("/cg/cpu,cpuacct/job/cpu.cfs_period_us", "100000");
  EXPECT_EQ(Limit(), kCpus);
  Write("/cg/cpu,cpuacct/cpu.cfs_quota_us", "350000");
  Write("/cg/cpu,cpuacct/cpu.cfs_period_us", "50000");
  EXPECT_EQ(Limit(), 7);
  Write("/cg/cpu,cpuacct/job/cpu.cfs_quota_us", "150000");
  EXPECT_EQ(Limit(), 2);
}

TEST_F(CpuQuotaTest, MissingOrMalformedFilesSetNoLimit) {
  EXPECT_EQ(Limit(), kCpus);
  MountV2("/", "/");
  for (const char* text : {"", "100000", "100000 0", "0 100000", "many"}) {
    Write("/sys/fs/cgroup/cpu.max", text);
    EXPECT_EQ(Limit(), kCpus) << text;
  }
  Write("/sys/fs/cgroup/cpu.max", "100000 100000");
  Write("/proc/self/cgroup", "0");
  EXPECT_EQ(Limit(), kCpus);
  Write("/proc/self/mountinfo", "30 22 - cgroup2");
  EXPECT_EQ(Limit(), kCpus);
}

}  // namespace
}  // namespace gemops::test
