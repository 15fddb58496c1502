# The bash completion: two tables from the rows of rows.awk, then the second file as it is.
BEGIN { print "declare -gA _notestream_words=() _notestream_values=()" }
NR != FNR { print; next }

function add_word(word) { print "_notestream_words[/" $1 "]+=' " word "'" }

$2 == "subcommands" { add_word($3) }
$2 == "options" {
  split($3, term, " ")
  count = split(term[1], names, ",")
  add_word(names[count])
  for (i = 1; i <= count && term[2] != ""; i++) print "_notestream_values[/" $1 "/" names[i] "]='" term[2] "'"
}
