#include "tests/support/domino/dql.h"

#include <algorithm>

#include "base/error.h"
#include "proto/text.h"
#include "tests/support/domino/rest_json.h"

namespace notestream::testing {
namespace {

using Stored = NotesModel::Stored;

class Words {
 public:
  explicit Words(std::string_view text) : rest_(text) {}

  // The next word, sign or quoted text, or nothing at the end.
  std::string_view peek() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (rest_.empty()) return {};
    if (rest_[0] == '\'' || rest_[0] == '"') return rest_.substr(0, rest_.find(rest_[0], 1) + 1);
    if (rest_.starts_with("<=") || rest_.starts_with(">=")) return rest_.substr(0, 2);
    return rest_.substr(0, std::max<std::size_t>(1, rest_.find_first_of(" \t\r\n()<>=,;:+'\"")));
  }
  std::string_view next() {
    const std::string_view word = peek();
    if (word.empty()) refuse();
    rest_.remove_prefix(word.size());
    return word;
  }
  bool take(std::string_view word) { return same_name(peek(), word) && !next().empty(); }
  void expect(std::string_view word) {
    if (!take(word)) refuse();
  }
  std::string quoted(char quote) {
    if (!peek().starts_with(quote)) refuse();
    const std::string_view word = next();
    return std::string(word.substr(1, word.size() - 2));
  }
  void finish() {
    peek();
    if (!rest_.empty()) refuse();
  }
  [[noreturn]] void refuse() const { throw Error("Syntax error before: {}", rest_); }

 private:
  std::string_view rest_;
};

NoteTest parse_time_term(Words& words, bool created) {
  const std::string_view sign = words.next();
  if (sign.find_first_not_of("<>=") != std::string_view::npos) words.refuse();
  words.expect("@dt");
  words.expect("(");
  const std::string text = words.quoted('\'');
  words.expect(")");
  const std::optional<Instant> parsed = parse_typed_instant(text);
  if (!parsed) throw Error("Invalid date: {}", text);
  const Instant first = *parsed;
  // A time without a fraction stands for its whole second.
  const Instant last = first + Hundredths(text.find('.') == std::string::npos ? 99 : 0);
  return
      [=, below = sign[0] == '<', above = sign[0] == '>', within = sign.back() == '='](const Stored& note) {
        const Instant time =
            created ? instant_of(note.document.created()) : note.note.modified_in_file.value_or(Instant());
        if (time < first) return below;
        return time > last ? above : within;
      };
}

NoteTest parse_text_term(Words& words) {
  const std::string name(words.next());
  const bool unid = same_name(name, "@DocumentUniqueID");
  if (!unid && name[0] == '@') throw Error("Unknown term: {}", name);
  std::set<std::string> wanted;
  const bool list = words.take("in");
  words.expect(list ? "(" : "=");
  wanted.insert(fold_name(words.quoted('\'')));
  while (list && words.take(",")) wanted.insert(fold_name(words.quoted('\'')));
  if (list) words.expect(")");
  if (unid) {
    std::set<std::optional<Unid>> unids;
    for (const std::string& text : wanted) unids.insert(Unid::parse(text));
    return [unids](const Stored& note) { return unids.contains(note.note.unid); };
  }
  return [name, wanted](const Stored& note) {
    if (same_name(name, "Form")) return wanted.contains(fold_name(note.document.place().form()));
    const Item* item = find_item(note.document, name);
    return item != nullptr && std::ranges::any_of(item->texts(), [&](const std::string& text) {
             return wanted.contains(fold_name(text));
           });
  };
}

NoteTest parse_or(Words& words);

NoteTest parse_term(Words& words) {
  if (words.take("not")) return std::not_fn(parse_term(words));
  if (words.take("@all")) return [](const Stored&) { return true; };
  if (words.take("@ModifiedInThisFile")) return parse_time_term(words, false);
  if (words.take("@Created")) return parse_time_term(words, true);
  if (!words.take("(")) return parse_text_term(words);
  NoteTest inner = parse_or(words);
  words.expect(")");
  return inner;
}

NoteTest parse_and(Words& words) {
  NoteTest left = parse_term(words);
  if (!words.take("and")) return left;
  return [left, right = parse_and(words)](const Stored& note) { return left(note) && right(note); };
}

NoteTest parse_or(Words& words) {
  NoteTest left = parse_and(words);
  if (!words.take("or")) return left;
  return [left, right = parse_or(words)](const Stored& note) { return left(note) || right(note); };
}

// Each is JSON.
using Values = std::vector<std::string>;
using Expression = std::function<Values(const Stored&)>;

Expression constant(const std::string& value) {
  return [value](const Stored&) { return Values{value}; };
}

Values item_values(const Stored& note, const std::string& name) {
  if (same_name(name, "Form") && !note.document.place().form().empty())
    return {json_text(note.document.place().form())};
  Values values;
  const Item* item = find_item(note.document, name);
  for (int index = 0; item != nullptr && index < value_count(*item); ++index) {
    append_json_value(values.emplace_back(), *item, index);
  }
  return values.empty() ? Values{json_text("")} : values;
}

Expression parse_list(Words& words, const Domino& domino);

Expression parse_value(Words& words, const Domino& domino) {
  if (words.peek().starts_with('"')) return constant(json_text(words.quoted('"')));
  if (words.take("@True")) return constant("1");
  if (words.take("@ServerName")) return constant(json_text("CN=Hub/O=Example"));
  if (words.take("@UserName")) return constant(json_text(domino.user));
  if (words.take("@Now")) return constant(json_text(rfc3339(domino.database.clock)));
  if (words.take("@ReplicaID"))
    return constant(json_text(std::string(domino.database.replica_id).insert(8, ":")));
  if (words.take("@DocumentUniqueID")) {
    return [](const Stored& note) { return Values{json_text(note.note.unid.text())}; };
  }
  if (words.take("@ModifiedInThisFile")) {
    return [](const Stored& note) {
      return Values{json_text(rfc3339(note.note.modified_in_file.value_or(Instant())))};
    };
  }
  if (words.take("@DocFields")) {
    return [](const Stored& note) {
      Values names;
      for (const Item& item : note.document.items()) names.push_back(json_text(item.name()));
      if (note.document.attachments_size() > 0) names.push_back(json_text("$FILE"));
      if (!note.document.parent_unid().empty()) names.push_back(json_text("$REF"));
      return names;
    };
  }
  if (words.take("@Text")) {
    words.expect("(");
    const Expression inner = parse_list(words, domino);
    words.expect(")");
    return [inner](const Stored& note) {
      Values values = inner(note);
      for (std::string& value : values) value = value[0] == '"' ? value : json_text(value);
      return values;
    };
  }
  const std::string name(words.next());
  if (name.find_first_not_of("0123456789") == std::string::npos) return constant(name);
  if (name[0] != '$' && std::isalpha(static_cast<unsigned char>(name[0])) == 0)
    throw Error("Unknown: {}", name);
  return [name](const Stored& note) { return item_values(note, name); };
}

Expression parse_list(Words& words, const Domino& domino) {
  Expression left = parse_value(words, domino);
  if (!words.take(":")) return left;
  return [left, right = parse_list(words, domino)](const Stored& note) {
    Values values = left(note);
    std::ranges::move(right(note), std::back_inserter(values));
    return values;
  };
}

}  // namespace

NoteTest parse_dql(std::string_view query) {
  Words words(query);
  NoteTest test = parse_or(words);
  words.finish();
  return test;
}

Formula parse_formula(std::string_view formula, const Domino& domino) {
  Words words(formula);
  const Expression list = parse_list(words, domino);
  words.finish();
  return [list](const Stored* note) {
    std::string out = "[";
    for (const std::string& value : note != nullptr ? list(*note) : list({}))
      out.append(out.size() > 1 ? "," : "").append(value);
    return out + ']';
  };
}

}  // namespace notestream::testing
