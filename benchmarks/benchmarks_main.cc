// Times each case on each device, against the limit that memory sets.

#include <malloc.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <memory>
#include <regex>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "benchmarks/case.h"
#include "benchmarks/measure.h"
#include "benchmarks/report.h"
#include "benchmarks/testbed.h"
#include "gemops/device/status_macros.h"

ABSL_FLAG(std::string, filter, "",
          "Runs only the cases with a match for this regex in their name.");
ABSL_FLAG(std::string, device, "all", "all, cpu or accelerator.");
ABSL_FLAG(std::string, cases, "",
          "A file of cases to run instead of benchmarks/cases.txt.");
ABSL_FLAG(bool, neighbours, false,
          "Runs benchmarks/neighbours.txt instead of benchmarks/cases.txt.");
ABSL_FLAG(bool, sweep, false,
          "Runs benchmarks/sweep.txt instead of benchmarks/cases.txt.");
ABSL_FLAG(std::string, output, "",
          "Also writes the results to this .json or .csv file.");
ABSL_FLAG(bool, check, true, "Checks each result before timing it.");
ABSL_FLAG(int, repetitions, 0,
          "Timings behind each median; 0 is 7 on the CPU and 9 on a GPU.");
ABSL_FLAG(bool, default_allocator, false,
          "On a GPU, uses the stream's own allocator, not a caching one.");

namespace gemops::benchmarks {
namespace {

using Testbeds = std::vector<std::unique_ptr<Testbed>>;

// `bazel run` changes the directory; a path means what it did in the shell.
std::filesystem::path UserPath(const std::string& path) {
  const char* directory = std::getenv("BUILD_WORKING_DIRECTORY");
  return std::filesystem::path(directory == nullptr ? "" : directory) / path;
}

absl::StatusOr<std::string> ReadCases() {
  const std::string path = absl::GetFlag(FLAGS_cases);
  const bool sweep = absl::GetFlag(FLAGS_sweep);
  const bool neighbours = absl::GetFlag(FLAGS_neighbours);
  if (!path.empty() + sweep + neighbours > 1) {
    return absl::InvalidArgumentError(
        "give only one of --cases, --neighbours and --sweep");
  }
  if (neighbours) return kBuiltInNeighbours;
  if (path.empty()) return sweep ? kBuiltInSweep : kBuiltInCases;
  const std::ifstream file(UserPath(path));
  if (!file) return absl::NotFoundError(absl::StrCat("cannot read ", path));
  return (std::ostringstream() << file.rdbuf()).str();
}

absl::StatusOr<std::vector<Case>> SelectCases() {
  GEMOPS_DECLARE_OR_RETURN(text, ReadCases());
  GEMOPS_DECLARE_OR_RETURN(cases, ParseCases(text));
  try {
    const std::regex filter(absl::GetFlag(FLAGS_filter));
    std::erase_if(cases, [&](const Case& benchmark) {
      return !std::regex_search(benchmark.name, filter);
    });
  } catch (const std::regex_error& error) {
    return absl::InvalidArgumentError(absl::StrCat("--filter: ", error.what()));
  }
  if (cases.empty()) return absl::NotFoundError("no case matches --filter");
  return cases;
}

absl::StatusOr<Testbeds> SelectTestbeds() {
  const std::string device = absl::GetFlag(FLAGS_device);
  if (device != "all" && device != "cpu" && device != "accelerator") {
    return absl::InvalidArgumentError("--device is all, cpu or accelerator");
  }
  const TestbedOptions options = {
      .repetitions = absl::GetFlag(FLAGS_repetitions),
      .default_allocator = absl::GetFlag(FLAGS_default_allocator)};
  Testbeds testbeds;
  if (device != "accelerator") testbeds.push_back(MakeCpuTestbed(options));
  if (device == "cpu") return testbeds;
  if (auto accelerator = MakeAcceleratorTestbed(options); accelerator.ok()) {
    testbeds.push_back(*std::move(accelerator));
  } else if (device == "all") {
    std::cout << "No accelerator: " << accelerator.status().message() << "\n";
  } else {
    return accelerator.status();
  }
  return testbeds;
}

// Prints each row as it comes. A case that fails is left out of the report.
absl::StatusOr<Report> RunCases(const std::vector<Case>& cases,
                                Testbed& testbed) {
  Report report;
  report.device = testbed.stream().device().ToString();
  report.hardware = testbed.Describe();
  std::cout << "Measuring the memory limit of " << report.device << "...\n";
  GEMOPS_DECLARE_OR_RETURN(limit, testbed.MeasureLimit());
  report.limit = limit;
  std::cout << TableHeader(report);
  for (const Case& benchmark : cases) {
    const auto measured =
        Measure(benchmark, testbed, absl::GetFlag(FLAGS_check));
    if (measured.ok()) {
      report.measurements.push_back(*measured);
      std::cout << TableRow(*measured, report.limit);
    } else {
      std::cout << benchmark.name << " FAILED: " << measured.status() << "\n";
    }
  }
  std::cout << TableFooter(report);
  return report;
}

absl::Status Run() {
  const std::string output = absl::GetFlag(FLAGS_output);
  if (!output.empty() && !output.ends_with(".json") &&
      !output.ends_with(".csv")) {
    return absl::InvalidArgumentError("--output must end in .json or .csv");
  }
  GEMOPS_DECLARE_OR_RETURN(cases, SelectCases());
  GEMOPS_DECLARE_OR_RETURN(testbeds, SelectTestbeds());

  std::vector<Report> reports;
  size_t failures = 0;
  for (const std::unique_ptr<Testbed>& testbed : testbeds) {
    GEMOPS_DECLARE_OR_RETURN(report, RunCases(cases, *testbed));
    failures += cases.size() - report.measurements.size();
    reports.push_back(std::move(report));
  }

  if (!output.empty()) {
    std::ofstream file(UserPath(output));
    file << (output.ends_with(".csv") ? ToCsv(reports) : ToJson(reports));
    if (!file.flush()) {
      return absl::UnavailableError(absl::StrCat("cannot write ", output));
    }
  }
  if (failures == 0) return absl::OkStatus();
  return absl::InternalError(absl::StrCat(failures, " of the cases failed"));
}

}  // namespace
}  // namespace gemops::benchmarks

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("Times gemops against the limit of memory.");
  if (const auto words = absl::ParseCommandLine(argc, argv); words.size() > 1) {
    std::cerr << "Unexpected argument '" << words[1] << "'; see --help.\n";
    return EXIT_FAILURE;
  }
  std::cout << std::unitbuf;  // Shows progress through a pipe too.

  // A warm heap: page faults on fresh outputs take longer than the ops do.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);

  const absl::Status status = gemops::benchmarks::Run();
  if (!status.ok()) std::cerr << "Error: " << status.message() << "\n";
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
