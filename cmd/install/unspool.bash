# shellcheck shell=bash
# Bash completion for unspool. Commands, options and choices come from its own --help.

# Prints what an option takes, then its description; nothing where it takes no value.
_unspool_value() {
    local line pattern='^  (-., )? *(--[a-z-]+) ([A-Z]+|[a-z]+\|[a-z|]+) +(.*)'
    while IFS= read -r line; do
        if [[ $line =~ $pattern && ($2 == "${BASH_REMATCH[2]}" || "$2, " == "${BASH_REMATCH[1]}") ]]; then
            echo "${BASH_REMATCH[3]} ${BASH_REMATCH[4]}"
        fi
    done <<<"$1"
}

# Adds compgen's matches, one a line.
_unspool_offer() {
    local match
    while IFS= read -r match; do
        COMPREPLY+=("$match")
    done < <(compgen "$@")
}

_unspool_files() {
    compopt -o filenames 2>/dev/null
    _unspool_offer "$@"
}

# The words from this index on are a command to launch.
_unspool_launched() {
    if declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    elif [ "$1" = "$COMP_CWORD" ]; then
        _unspool_offer -c -- "${COMP_WORDS[COMP_CWORD]}"
    else
        _unspool_files -f -- "${COMP_WORDS[COMP_CWORD]}"
    fi
}

_unspool() {
    local program=${1/#\~\//$HOME/} word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]}
    local help value description i
    COMPREPLY=()
    if [ "$COMP_CWORD" = 1 ]; then
        help=$("$program" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\) .*/\1/p')
        _unspool_offer -W "$help --help --version" -- "$word"
        return
    fi
    help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null)
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- && ${help%%$'\n'*} == *COMMAND* ]]; then
            _unspool_launched $((i + 1))
            return
        fi
    done

    # Bash makes three words of --mode=cpu.
    [ "$word" != = ] || word=
    [ "$option" != = ] || option=${COMP_WORDS[COMP_CWORD - 2]}
    read -r value description <<<"$(_unspool_value "$help" "$option")"
    case $value in
    *\|*) _unspool_offer -W "${value//|/ }" -- "$word" ;;
    F) _unspool_offer -W "$(sed 's/ *[(;].*//; s/,//g; s/ or / /' <<<"$description")" -- "$word" ;;
    PID) _unspool_offer -W "$(ps -A -o pid=)" -- "$word" ;;
    FILE) _unspool_files -f -- "$word" ;;
    DIR) _unspool_files -d -- "$word" ;;
    '')
        if [[ $word != -* && ${help%%$'\n'*} =~ FILE|BEFORE ]]; then
            _unspool_files -f -- "$word"
        else
            _unspool_offer -W "$(sed -nE 's/^  (-., )? *(--[a-z-]+) .*/\2/p' <<<"$help")" -- "$word"
        fi
        ;;
    esac
}

complete -F _unspool unspool
