# One --help text as rows: command, section, term and explanation, with tabs between them.
BEGIN { OFS = "\t"; column = 32 }

function trimmed(text) { gsub(/^ +| +$/, "", text); return text }
function flush() {
  if (held != "") print command, section, trimmed(substr(held, 1, column)), substr(held, column + 1)
  held = ""
}

NR == 1 { print command, "about", "", $0; next }
/^Usage: / { print command, "usage", "", substr($0, 8); next }
# A term that fills its column has its explanation on the next line.
/^   / { print command, section, trimmed(held), trimmed($0); held = ""; next }
{ flush() }
/^  / { held = $0 }
/^[A-Za-z]+:$/ { section = tolower(substr($0, 1, length($0) - 1)) }
END { flush() }
