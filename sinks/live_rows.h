#pragma once

#include <functional>
#include <optional>

#include "proto/unid.h"
#include "sinks/layout.h"

namespace notestream::sinks {

// The documents in the layout's first table that are not marked as deleted, or `only` that one. `visit` must
// not use the database.
void read_live_rows(Database& database, const Layout& layout,
                    const std::function<void(const Unid&, const Place&)>& visit,
                    const std::optional<Unid>& only = {});

}  // namespace notestream::sinks
