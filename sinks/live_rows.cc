#include "sinks/live_rows.h"

namespace notestream::sinks {

void read_live_rows(Database& database, const Layout& layout,
                    const std::function<void(const Unid&, const Place&)>& visit,
                    const std::optional<Unid>& only) {
  Place place = layout.place(layout.forms.front());
  database.query(
      fmt::format("SELECT _unid, {} FROM {} WHERE _deleted_at IS NULL{}",
                  layout.merged ? kFormColumn : "NULL", database.quote_table(layout.tables.front()),
                  only ? " AND _unid = " + database.literal(only->text()) : ""),
      {Storage::kKey, Storage::kText}, [&](Row row) {
        if (layout.merged) place.set_form(std::string(row[1].text));
        // A row with another key was put there by a user, and is no document.
        if (const auto unid = Unid::parse(row[0].text)) visit(*unid, place);
      });
}

}  // namespace notestream::sinks
