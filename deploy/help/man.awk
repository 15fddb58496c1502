# The man page, from the rows of rows.awk.
function roff(text) { gsub(/\\/, "\\e", text); gsub(/-/, "\\-", text); return "\\&" text }
function entry(term, text,    name) {
  sub(/ (REQUIRED|\.\.\.)$/, "", term)
  name = term
  sub(/ .*/, "", name)
  term = substr(term, length(name) + 1)
  sub(/,/, ", ", name)
  print ".TP\n\\fB" roff(name) "\\fI" roff(term) "\\fR\n" roff(text)
}

$1 == "" && $2 == "about" {
  print ".TH NOTESTREAM 1 " date " \"" version "\"\n.nh\n.ad l"
  print ".SH NAME\nnotestream \\- change data capture for HCL Notes/Domino"
  print ".SH SYNOPSIS\n.B notestream\n.I COMMAND\n.RI [ OPTIONS ]"
  print ".SH DESCRIPTION\n" roff($4) "\n.SH OPTIONS"
}
$1 == "" && $2 == "subcommands" && !listed++ { print ".SH COMMANDS" }
$1 != "" && $2 == "about" { about = $4 }
$1 != "" && $2 == "usage" { print ".SS \"" roff($4) "\"\n" roff(about) }
$3 != "" && ($1 == "" || $3 !~ /--help/) { entry($3, $4) }

END {
  print ".SH EXIT STATUS"
  entry("0", "Success")
  entry("1", "A failed run, or a difference")
  entry("2", "A wrong call or configuration")
  print ".SH FILES"
  entry("/etc/notestream/notestream.toml", "The service's configuration")
  entry("/var/lib/notestream", "The service's state")
  print ".SH SEE ALSO\nThe manual, which starts at\n.I share/doc/notestream/README.md\nbelow the installation's prefix."
}
