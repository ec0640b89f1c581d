#pragma once

#include <string_view>

// The files in page/, and Chart.js, which the build embeds.
namespace faultline::page_files {

extern const std::string_view html;
extern const std::string_view style;
extern const std::string_view chart_library;
extern const std::string_view chart_script;
extern const std::string_view timeline_script;

}  // namespace faultline::page_files
