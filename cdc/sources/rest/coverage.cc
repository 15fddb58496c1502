#include "cdc/sources/rest/coverage.h"

#include <map>
#include <set>

#include "base/log.h"
#include "cdc/sources/rest/server.h"
#include "proto/text.h"

namespace notestream::rest {
namespace {

struct DesignField {
  std::string name;
  bool is_list = false;
};
using Design = std::map<std::string, DesignField>;  // By folded name.

// Runs a call that only adds to a report. False when it failed.
bool optional_call(const std::function<void()>& call) {
  try {
    call();
    return true;
  } catch (const cdc::LoginRefused&) {
    throw;
  } catch (const Error& error) {
    log::debug("{}", error.what());
    return false;
  }
}

Design design_of(Connection& connection, const Form& form, const Task& task) {
  Design design;
  connection.object_once({.path = "/design/forms/" + http::escape(form.name), .api = "/api/setup-v1"}, task)
      .each_member([&](std::string_view name, Json field) {
        // A field that is computed for display is not stored.
        if (name.starts_with('@') || !field.is_object() ||
            same_name(field["kind"].text(), "computedfordisplay"))
          return;
        design[fold_name(name)] = {.name = std::string(name),
                                   .is_list = field["allowmultivalues"].boolean().value_or(true)};
      });
  return design;
}

void add(Gap& gap, std::string subject, std::uint64_t count = 1) {
  gap.subjects.push_back(std::move(subject));
  gap.count += count;
}

void compare_fields(const Form& form, const Design& design, Gap& missing, Gap& cut) {
  for (const auto& [folded, field] : design) {
    if (!form.has_item(field.name)) add(missing, form.name + "." + field.name);
  }
  std::set<std::string> single;
  for (const auto& [key, field] : form.fields) {
    const std::string folded = fold_name(field.item_name);
    if (field.is_list || field.is_rich_text || folded == "form" || folded == "$conflict" ||
        folded == "$ref" || field.item_name == kFilesField) {
      continue;
    }
    const auto designed = design.find(folded);
    if (designed == design.end() || designed->second.is_list) single.insert(field.item_name);
  }
  for (const std::string& name : single) add(cut, form.name + "." + name);
}

std::vector<Gap> without_empty(std::vector<Gap> gaps) {
  std::erase_if(gaps, [](const Gap& gap) { return gap.count == 0; });
  return gaps;
}

}  // namespace

std::vector<Gap> gaps_in_forms(Connection& connection, const Schema& schema, bool attachments,
                               const Task& task) {
  const std::string mode = fmt::format("the mode '{}'", schema.mode());
  Gap modeless{.name = "forms_without_the_mode", .advice = "their documents are not read: give them " + mode};
  Gap guarded{.name = "forms_with_a_read_formula",
              .advice = "it can hide documents: make it @True for this login in " + mode};
  Gap missing{.name = "fields_not_in_the_mode", .advice = "they are not read: add them to " + mode};
  Gap cut{.name = "single_valued_fields",
          .advice = "a list in one is cut to its first value: declare those that can hold lists as arrays"};
  Gap no_files{.name = "forms_without_attachment_names",
               .advice = "their attachments are not read: add the field $FILES to " + mode};
  Gap no_conflicts{.name = "forms_without_conflict_marks",
                   .advice = "their conflicts count as documents: add the field $Conflict to " + mode};
  Gap unchecked{.name = "forms_with_unknown_design",
                .advice = "the login cannot read it, so check by hand that each field is in " + mode};
  // Some forms may have no design. After a few failures and no success, the login may read none.
  int tries_left = 3;
  for (const Form& form : schema.forms()) {
    if (!form.has_mode) {
      add(modeless, form.name);
      continue;
    }
    Design design;
    if (tries_left-- > 0 && optional_call([&] { design = design_of(connection, form, task); })) {
      tries_left = INT32_MAX;
    } else {
      add(unchecked, form.name);
    }
    compare_fields(form, design, missing, cut);
    if (form.has_read_formula) add(guarded, form.name);
    if (attachments && !form.has_item(kFilesField)) add(no_files, form.name);
    if (!form.has_item("$Conflict")) add(no_conflicts, form.name);
  }
  return without_empty({modeless, guarded, missing, cut, no_files, no_conflicts, unchecked});
}

std::vector<Gap> gaps_in_documents(Connection& connection, const Schema& schema, const Task& task) {
  constexpr std::size_t kMostNames = 1000;
  std::map<std::string, std::uint64_t> counts;
  const auto count = [&](Json element, std::string_view /*text*/) {
    if (!element["result"].is_array()) throw Error("the count of documents broke off");
    std::string_view name = element["result"].first().text();
    const Form* form = schema.find(name);
    if (form != nullptr && form->has_mode) return;
    if (name.empty()) name = "(no form)";
    ++counts[counts.size() < kMostNames ? std::string(name) : "(others)"];
  };
  const auto ask = [&] {
    connection.array(formula_call("Form", "@all"), task, count, ArraySplitter::Nesting::kInObject);
  };
  if (!optional_call(ask)) {
    return {{.name = "failed_document_counts",
             .subjects = {"/run/formula"},
             .count = 1,
             .advice = "check by hand that the schema has each form that documents use"}};
  }
  Gap gap{.name = "documents_outside_the_schema",
          .advice = fmt::format("they are not read: add their forms, with the mode '{}'", schema.mode())};
  for (const auto& [name, documents] : counts) add(gap, fmt::format("{} ({})", name, documents), documents);
  return without_empty({gap});
}

}  // namespace notestream::rest
