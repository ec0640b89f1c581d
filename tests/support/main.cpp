#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "tests/support/skip.hpp"

namespace faultline {
namespace {

bool any_skipped = false;

}  // namespace

void report_skip(const std::string& reason) {
  any_skipped = true;
  MESSAGE("skipped: " << reason);
}

}  // namespace faultline

int main(int argc, char** argv) {
  const int status = doctest::Context{argc, argv}.run();
  return status == 0 && faultline::any_skipped ? SKIPPED_STATUS : status;
}
