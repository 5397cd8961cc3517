#include "benchmarks/report.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace gemops::benchmarks {
namespace {

// A measurement in the units that every format shows.
struct Figures {
  Figures(const Measurement& measurement, const MemoryLimit& limit)
      : megabytes(static_cast<double>(measurement.bytes) / 1e6),
        time_us(measurement.seconds * 1e6),
        limit_us(limit.SecondsFor(measurement.bytes) * 1e6),
        gb_per_s(megabytes / time_us * 1e3),
        over_limit(limit_us > 0 ? time_us / limit_us : 1) {}

  double megabytes;
  double time_us;
  double limit_us;
  double gb_per_s;
  double over_limit;
};

// Of the time over the limit; 1 if nothing was timed.
double GeometricMean(const Report& report) {
  double mean_log = 0;
  for (const Measurement& measurement : report.measurements) {
    mean_log += std::log(Figures(measurement, report.limit).over_limit) /
                static_cast<double>(report.measurements.size());
  }
  return std::exp(mean_log);
}

void AppendJson(std::string* json, const Report& report) {
  const auto append_case = [&](std::string* out, const Measurement& measured) {
    const Figures figures(measured, report.limit);
    absl::StrAppendFormat(
        out,
        R"(    {"case": "%s", "bytes": %d, "time_us": %.3f, "limit_us": %.3f, )"
        R"("gb_per_s": %.2f, "over_limit": %.4f})",
        measured.name, measured.bytes, figures.time_us, figures.limit_us,
        figures.gb_per_s, figures.over_limit);
  };
  absl::StrAppendFormat(
      json,
      R"(  {"device": "%s", "hardware": "%s", "limit_gb_per_s": %.2f, )"
      R"("launch_us": %g, "geometric_mean": %.4f, "cases": [)"
      "\n%s\n  ]}",
      report.device, report.hardware, report.limit.bytes_per_second / 1e9,
      report.limit.launch_seconds * 1e6, GeometricMean(report),
      absl::StrJoin(report.measurements, ",\n", append_case));
}

}  // namespace

std::string TableHeader(const Report& report) {
  return absl::StrFormat(
      "%s (%s): the limit is %.1f GB/s, plus %g us a call\n"
      "%-32s %8s %10s %10s %8s %11s\n",
      report.device, report.hardware, report.limit.bytes_per_second / 1e9,
      report.limit.launch_seconds * 1e6, "case", "MB", "time us", "limit us",
      "GB/s", "over limit");
}

std::string TableRow(const Measurement& measurement, const MemoryLimit& limit) {
  const Figures figures(measurement, limit);
  return absl::StrFormat("%-32s %8.1f %10.1f %10.1f %8.1f %11.2f\n",
                         measurement.name, figures.megabytes, figures.time_us,
                         figures.limit_us, figures.gb_per_s,
                         figures.over_limit);
}

std::string TableFooter(const Report& report) {
  if (report.measurements.empty()) return "";
  return absl::StrFormat(
      "%s: time over the limit, geometric mean of %d cases: %.3f\n\n",
      report.device, report.measurements.size(), GeometricMean(report));
}

std::string ToCsv(absl::Span<const Report> reports) {
  std::string csv = "device,case,bytes,time_us,limit_us,gb_per_s,over_limit\n";
  for (const Report& report : reports) {
    for (const Measurement& measurement : report.measurements) {
      const Figures figures(measurement, report.limit);
      absl::StrAppendFormat(&csv, "%s,%s,%d,%.3f,%.3f,%.2f,%.4f\n",
                            report.device, measurement.name, measurement.bytes,
                            figures.time_us, figures.limit_us, figures.gb_per_s,
                            figures.over_limit);
    }
  }
  return csv;
}

std::string ToJson(absl::Span<const Report> reports) {
  return absl::StrCat("[\n", absl::StrJoin(reports, ",\n", AppendJson),
                      "\n]\n");
}

}  // namespace gemops::benchmarks
