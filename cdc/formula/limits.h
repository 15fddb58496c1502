#pragma once

#include <cstddef>
#include <exception>

// What bounds the stack, time and memory of any formula. docs/formulas.md states the same figures.
namespace notestream::formula {

inline constexpr std::size_t kMostFormulaBytes = std::size_t{256} * 1024;
inline constexpr int kMostDepth = 100;

// For one document. A step is about one comparison of two short values.
inline constexpr std::size_t kMostLoopTurns = 100'000;
inline constexpr std::size_t kMostSteps = 50'000'000;
inline constexpr std::size_t kMostValueBytes = std::size_t{32} * 1024 * 1024;

// Ends an evaluation. It is no error value, so that @IsError cannot hide it.
class LimitExceeded : public std::exception {};

}  // namespace notestream::formula
