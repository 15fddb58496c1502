#include "app/sheets/sheet.h"

#include "base/error.h"
#include "base/file.h"

namespace notestream::app::sheets {

std::vector<Sheet> open_sheets(const std::filesystem::path& path) {
  const File file = File::open_to_read(path);
  if (file.size() > kMostFileBytes) {
    throw Error("{} is larger than {} MB, which is the limit", path.string(), kMostFileBytes >> 20U);
  }
  std::string bytes(file.size(), '\0');
  bytes.resize(file.read_at(0, bytes));
  // Excel also puts an encrypted .xlsx into the container of an .xls.
  if (bytes.starts_with("\xD0\xCF\x11\xE0")) {
    throw Error("{} is an .xls file or has a password; save it as .xlsx, without a password", path.string());
  }
  if (bytes.starts_with("PK\x03\x04")) return xlsx_sheets(path, std::move(bytes));
  return csv_sheets(path, bytes);
}

}  // namespace notestream::app::sheets
