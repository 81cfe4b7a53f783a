// Values as Python's json module reads them, with every digit.
#pragma once

#include <eigenframe/client.h>

#include <cmath>
#include <cstdio>
#include <string>
#include <type_traits>

/// generated.h specialises it for each struct.
template <class Value, class = void>
struct Json {
  static std::string of(const Value& value) {
    if (std::isnan(static_cast<double>(value))) return "NaN";
    char text[32];
    std::snprintf(text, sizeof text, "%.17g", static_cast<double>(value));
    return text;
  }
};

template <class Value>
std::string json(const Value& value) {
  return Json<Value>::of(value);
}

template <class Rows>
struct Json<Rows, std::void_t<typename Rows::iterator>> {
  static std::string of(const Rows& rows) {
    std::string text;
    for (const typename Rows::value_type& row : rows) text += (text.empty() ? "" : ",") + json(row);
    return "[" + text + "]";
  }
};

template <class Value>
struct Json<std::optional<Value>> {
  static std::string of(const std::optional<Value>& value) { return value ? json(*value) : "null"; }
};

template <>
struct Json<std::string> {
  static std::string of(const std::string& text) { return '"' + text + '"'; }
};

template <>
struct Json<std::int64_t> {
  static std::string of(std::int64_t value) { return std::to_string(value); }
};

template <class Value>
void report(const std::string& name, const Value& value) {
  std::printf("[%s,%s]\n", json(name).c_str(), json(value).c_str());
  std::fflush(stdout);
}
