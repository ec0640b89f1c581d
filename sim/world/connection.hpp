#pragma once

#include "sim/kernel/kernel.hpp"

namespace faultline {

/// The time until a connection that `from` opens now to the unreachable host `to` fails, if `to` stays
/// unreachable: `timeout`, or less if Linux gives up first, which depends on `cluster.unreachable_host`.
/// An established connection is not affected: only its owner's timeout ends it. With `start_delay`, the
/// connection is opened that much later.
Seconds compute_connect_failure_delay(const Kernel& kernel, NodeId from, NodeId to, Seconds timeout,
                                      Seconds start_delay = {});

}  // namespace faultline
