#pragma once

#include <string>

namespace faultline {

/// Serializes a message to or from a worker process of the same version. Not a file format.
template <class T>
std::string encode_message(const T& value);
template <class T>
T decode_message(const std::string& bytes);

}  // namespace faultline
