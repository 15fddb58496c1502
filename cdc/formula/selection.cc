#include "cdc/formula/selection.h"

#include "base/log.h"
#include "cdc/formula/evaluator.h"

namespace notestream::formula {

class Selection::Program : public Evaluator {
 public:
  using Evaluator::Evaluator;
};

Selection::Selection(std::string_view text, const Options& options)
    : program_(std::make_unique<Program>(text, options)) {
  for (const std::string& warning : program_->tree().warnings) log::warn("{}", warning);
}

Selection::Selection(Selection&& other) noexcept = default;
Selection& Selection::operator=(Selection&& other) noexcept = default;
Selection::~Selection() = default;

Selection::Verdict Selection::evaluate(const Document& document, Instant now) {
  const std::optional<bool> holds = program_->run(document, now).as_condition();
  if (!holds) return Verdict::kError;
  return *holds ? Verdict::kSelected : Verdict::kNotSelected;
}

Selection::Responses Selection::responses() const { return program_->tree().responses; }

bool Selection::clock_matters(Instant a, Instant b) const {
  const ClockUse use = program_->tree().clock;
  if (use == ClockUse::kDate) return program_->zone().day_of(a) != program_->zone().day_of(b);
  return use == ClockUse::kTime && a != b;
}

}  // namespace notestream::formula
