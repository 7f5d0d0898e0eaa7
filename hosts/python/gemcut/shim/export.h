// What Python calls, through ctypes.
#pragma once

#include <string>

#define EXPORT extern "C" __attribute__((visibility("default")))

// Runs `work`, and gives null or the text of its exception.
inline const char* problem_in(auto work) {
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    static thread_local std::string message;
    message = error.what();
    return message.c_str();
  }
}
