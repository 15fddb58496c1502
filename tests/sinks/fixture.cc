#include "tests/sinks/fixture.h"

namespace notestream::testing {
namespace {

Item named(const std::string& name, Item::Type type) {
  Item item;
  item.set_name(name);
  item.set_type(type);
  return item;
}

Item retyped(Item item, Item::Type type) {
  item.set_type(type);
  return item;
}

}  // namespace

Item text(const std::string& name, const std::string& value) {
  return retyped(texts(name, {value}), Item::TEXT);
}
Item number(const std::string& name, double value) { return retyped(numbers(name, {value}), Item::NUMBER); }
Item time(const std::string& name, const std::string& value) {
  return retyped(times(name, {value}), Item::TIME);
}

Item texts(const std::string& name, const Names& values) {
  Item item = named(name, Item::TEXT_LIST);
  item.mutable_texts()->Add(values.begin(), values.end());
  return item;
}

Item numbers(const std::string& name, const std::vector<double>& values) {
  Item item = named(name, Item::NUMBER_LIST);
  item.mutable_numbers()->Add(values.begin(), values.end());
  return item;
}

Item times(const std::string& name, const Names& values) {
  Item item = named(name, Item::TIME_LIST);
  item.mutable_times()->Add(values.begin(), values.end());
  return item;
}

Item rich_text(const std::string& name, const std::string& plain, const std::string& mime) {
  Item item = retyped(text(name, plain), Item::RICH_TEXT);
  item.set_mime(mime);
  return item;
}

Item encrypted(const std::string& name) {
  Item item = named(name, Item::UNAVAILABLE);
  item.set_unavailable(v1::ENCRYPTED);
  return item;
}

std::string unid(int document) { return fmt::format("{:032X}", document); }

Event saved(int document, std::uint64_t version, const std::string& form, const std::vector<Item>& items) {
  Event event;
  event.set_format(kEventFormat);
  event.set_operation(v1::CREATE);
  event.set_version(version);
  Document& content = *event.mutable_document();
  content.set_unid(unid(document));
  content.mutable_place()->set_form(form);
  content.mutable_created()->set_seconds(1'600'000'000);
  content.mutable_modified()->set_seconds(1'700'000'000);
  content.mutable_items()->Add(items.begin(), items.end());
  return event;
}

Event deleted(int document, std::uint64_t version, const std::string& form) {
  Event event = saved(document, version, form);
  event.set_operation(v1::DELETE);
  event.mutable_deletion()->mutable_time()->set_seconds(1'800'000'000);
  return event;
}

Event moved_from(const std::string& form, Event event) {
  event.add_former_places()->set_form(form);
  return event;
}

Event with_file(const std::string& name, const std::string& content, Event event) {
  Attachment& attachment = *event.mutable_document()->add_attachments();
  attachment.set_name(name);
  attachment.set_size(content.size());
  attachment.set_sha256("digest of " + name);
  attachment.set_content(content);
  return event;
}

MemoryReader::MemoryReader(const stream::Bookmark& from, const Events& events)
    : first_offset_(next_offset(from)) {
  for (const Event& event : events) add(event.SerializeAsString());
}

std::optional<stream::Record> MemoryReader::next() {
  if (pending() == 0) return std::nullopt;
  return stream::Record{.offset = stream::Offset(first_offset_ + read_), .value = records_[read_++]};
}

stream::Bookmark MemoryReader::bookmark() const {
  return {.log_id = "memory",
          .partitions = {
              {stream::Partition(), {.offset = stream::Offset(first_offset_ + read_), .history = "h"}}}};
}

std::int64_t next_offset(const stream::Bookmark& bookmark) {
  return bookmark.partitions.empty() ? 0
                                     : static_cast<std::int64_t>(bookmark.partitions.begin()->second.offset);
}

sinks::Applied drain(sinks::Sink& sink, stream::Reader& reader) {
  Task task;
  sinks::Applied applied;
  stream::EventReader events(reader);
  sink.drain(events, task, applied);
  return applied;
}

sinks::Applied drain(sinks::Sink& sink, const Events& events) {
  MemoryReader reader(sink.bookmark(), events);
  return drain(sink, reader);
}

void Fixture::run(Dialect dialect, void (*body)(Fixture&)) {
  Fixture fixture{.dialect = dialect, .target = SqlTarget::create(dialect)};
  if (fixture.target) body(fixture);
}

sinks::SinkOptions Fixture::options() const {
  return {.source = target->source(), .url = target->url(), .on_delete = on_delete};
}

sinks::Applied Fixture::apply(const Events& events) const {
  sinks::Sink sink(options());
  return drain(sink, events);
}

Table Fixture::select(const std::string& columns, const std::string& table) const {
  return target->rows(fmt::format(R"(SELECT {} FROM "{}" ORDER BY _unid)", columns, table));
}

Cells Fixture::values(const std::string& form, const std::string& item) const {
  const Table found = target->rows(
      fmt::format("SELECT column_name, table_name FROM _notestream_columns WHERE form = '{}' AND item = '{}'",
                  form, item));
  REQUIRE(found.size() == 1);
  return target->column(fmt::format(R"(SELECT "{}" FROM "{}" ORDER BY _unid)", *found[0][0], *found[0][1]));
}

std::map<std::string, Table> Fixture::dump() const {
  std::map<std::string, Table> tables;
  for (const std::string& table : target->tables()) {
    std::string list;
    for (const std::string& column : target->columns(table))
      list += (list.empty() ? "\"" : ",\"") + column + '"';
    tables[table + ": " + list] = select(list, table);
  }
  tables["types"] = target->rows(
      "SELECT table_name, column_name, type, mime_column_name FROM _notestream_columns ORDER BY 1, 2");
  for (const std::string table : {"_attachments", "_unavailable_items"}) {
    tables[table] = target->rows("SELECT * FROM " + table + " ORDER BY _unid, _position");
  }
  tables["_documents"] = select("_unid, kind, table_name, _modified, _deleted_at", "_documents");
  return tables;
}

}  // namespace notestream::testing
