# shellcheck shell=bash

# _notestream_words[/COMMAND] has its options, and _notestream_values[/COMMAND/OPTION] the help's name for a value.
_notestream() {
  local current=$2 previous=$3 command='' value words=''
  ((COMP_CWORD == 1)) || command=${COMP_WORDS[1]}
  # Bash splits --option=value into three words.
  [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
  value=${_notestream_values[/$command/$previous]:-}

  if [[ $value == DIR ]]; then
    compopt -o dirnames
  elif [[ $value == *\|* && $value != *:* ]]; then
    words=${value//|/ }
  elif [[ -z $value && (-z $command || $current == -*) ]]; then
    words=${_notestream_words[/$command]:-}
  elif [[ -z $value || $value == FILE ]]; then
    compopt -o default
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -F _notestream notestream
