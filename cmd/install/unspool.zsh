#compdef unspool
# Zsh completion for unspool. Commands, options and choices come from its own --help.

local program=${(Q)words[1]/#\~\//$HOME/} line text action repeat ending
local MATCH MBEGIN MEND
local -a help subcommands specs match mbegin mend

if (( CURRENT == 2 )); then
  for line in ${(f)"$($program --help 2>/dev/null | sed -n '/^Commands:/,/^$/p')"}; do
    [[ $line =~ '^  ([a-z-]+) +(.*)' ]] && subcommands+=("$match[1]:$match[2]")
  done
  subcommands+=('--help:list the commands' '--version:show the version')
  _describe command subcommands
  return
fi

help=(${(f)"$($program $words[2] --help 2>/dev/null)"})
ending=$words[(i)--]
if (( ending < CURRENT )) && [[ $help[1] == *COMMAND* ]]; then
  shift $ending words
  (( CURRENT -= ending ))
  _normal
  return
fi

for line in $help; do
  [[ $line =~ '^  (-., |    )(--[a-z-]+) ([A-Z]+ |[a-z]+[|][a-z|]+ )? *(.*)' ]] || continue
  local short=${match[1]%%[, ]*} long=$match[2] value=${match[3]% } description=$match[4]
  text=${${description//\[/\\[}//\]/\\]}
  repeat=${${(M)description:#*repeatable*}:+*}
  case $value in
    (*\|*) action="(${value//\|/ })" ;;
    (F) action="(${${${description%%[(;]*}//,/}/ or / })" ;;
    (PID) action=_pids ;;
    (FILE) action=_files ;;
    (DIR) action='_files -/' ;;
    (*) action=' ' ;;
  esac
  specs+=("${repeat}${long}${value:+=}[$text]${value:+:${value}:$action}")
  [[ -z $short ]] || specs+=("${repeat}${short}${value:++}[$text]${value:+:${value}:$action}")
done
[[ $help[1] == *(FILE|BEFORE)* ]] && specs+=('*:file:_files')

shift words
(( CURRENT-- ))
_arguments -s -S : $specs
