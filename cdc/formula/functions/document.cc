// What a document tells about itself.

#include <array>

#include "cdc/formula/functions.h"

namespace notestream::formula {
namespace {

template <bool kWanted>
Value is_available(Evaluator& evaluator, Nodes in) {
  return Value::truth(evaluator.has_field(evaluator.tree().names[in[0].name]) == kWanted);
}

Value is_response(Evaluator& evaluator, Arguments) {
  return Value::truth(!evaluator.document().parent_unid().empty() || evaluator.has_field("$REF"));
}

Value field_names(Evaluator& evaluator, Arguments) {
  const Document& document = evaluator.document();
  ListBuilder names(evaluator.arena(), document.items_size());
  for (const Item& item : document.items()) {
    if (is_visible(item)) names.add(std::string_view(item.name()));
  }
  for (int i = 0; i < document.attachments_size(); ++i) names.add(kAttachmentItem);
  return names.finish();
}

Value time_of(Evaluator& evaluator, bool known, const google::protobuf::Timestamp& timestamp) {
  return known ? evaluator.arena().single(Time::of(instant_of(timestamp))) : Value::error();
}

Value created(Evaluator& evaluator, Arguments) {
  return time_of(evaluator, evaluator.document().has_created(), evaluator.document().created());
}

Value modified(Evaluator& evaluator, Arguments) {
  return time_of(evaluator, evaluator.document().has_modified(), evaluator.document().modified());
}

Value unid(Evaluator& evaluator, Arguments) {
  return evaluator.arena().single(std::string_view(evaluator.document().unid()));
}

Value attachment_count(Evaluator& evaluator, Arguments) {
  return counted(evaluator, evaluator.document().attachments_size());
}

Value attachment_names(Evaluator& evaluator, Arguments) {
  const auto& files = evaluator.document().attachments();
  return list_of(evaluator, files.size(), [&](int i) { return std::string_view(files[i].name()); });
}

Value attachment_lengths(Evaluator& evaluator, Arguments) {
  const auto& files = evaluator.document().attachments();
  return list_of(evaluator, files.size(), [&](int i) { return static_cast<double>(files[i].size()); });
}

// Formulas test it to learn whether a function exists. This is the build number of release 9.0.1.
Value version(Evaluator& evaluator, Arguments) { return evaluator.arena().single(std::string_view("405")); }

constexpr auto kFunctions = std::to_array<Function>({
    {.name = "@IsAvailable", .parameters = "I", .control = is_available<true>},
    {.name = "@IsUnavailable", .parameters = "I", .control = is_available<false>},
    {"@GetField", "T", [](Evaluator& evaluator, Arguments in) { return evaluator.field(in[0].text()); }},
    {"@IsResponseDoc", "", is_response},
    {"@DocFields", "", field_names},
    {"@Created", "", created},
    {"@Modified", "", modified},
    {"@DocumentUniqueID", "", unid},
    {"@Attachments", "", attachment_count},
    {"@AttachmentNames", "", attachment_names},
    {"@AttachmentLengths", "", attachment_lengths},
    {"@Version", "", version},
});

}  // namespace

std::span<const Function> document_functions() { return kFunctions; }

}  // namespace notestream::formula
