#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "tests/support/domino/libnotes/wire.h"
#include "tests/support/domino/notes_front.h"

namespace notestream::testing::libnotes {

// Answers the library's questions from a Domino, whose mutex the caller holds.
class NotesDatabase {
 public:
  NotesDatabase(Domino& domino, NotesOptions options) : domino_(&domino), options_(std::move(options)) {}

  std::optional<Unid> unid_of(const Subject& subject) const;
  Status answer(Op op, const std::optional<Unid>& note, Message& in, Message& out);

  std::function<void(const Unid&)> before_open;

 private:
  using Stored = NotesModel::Stored;

  Status answer_from_server(Op op, const std::optional<Unid>& note, Message& in, Message& out);
  Status open(const std::string& path, Message& out) const;
  Description describe() const;
  Status search(const Search& search, Message& out);
  void put_pages(std::span<const Match> matches, Message& out);
  std::optional<Match> listed(const Stored& stored, const Search& search);
  Status table(std::uint16_t classes, TimeDate since, Message& out);
  Status info(const std::optional<Unid>& unid, Message& out);
  Status read(const std::optional<Unid>& unid, Message& in, Message& out);
  void list_profiles(Message& out);
  Status answer_for_agent(Op op, Message& in, Message& out);

  bool is_local() const { return options_.server.empty(); }
  bool is_hidden(const Stored& stored) const;
  const Stored* find(const std::optional<Unid>& unid) const;
  std::uint32_t id_of(const Unid& unid);
  Match match_of(const Stored& stored);
  void put_info(const Stored& stored, Message& out);

  Domino* domino_;
  NotesOptions options_;
  // Note IDs are given out on first sight, and hold for one file.
  std::string file_;
  std::uint32_t last_id_ = 0x8F2;
  std::unordered_map<Unid, std::uint32_t> ids_;
  std::unordered_map<std::uint32_t, Unid> unids_;
  std::map<std::uint32_t, std::string> agents_;
  // The parts of long searches that are yet to be fetched.
  std::map<std::uint32_t, Message> pages_;
  std::uint32_t last_page_ = 0;
};

}  // namespace notestream::testing::libnotes
