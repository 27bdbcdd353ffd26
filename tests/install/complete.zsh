# Types a line and Tab into an interactive zsh, with the working folder in fpath, and prints what is offered.
zmodload zsh/zpty
setup='PS1=; fpath=($PWD $fpath); autoload compinit; compinit -uD
compadd() {
  local -a found
  (( ${@[(I)-[OAD]]} )) || builtin compadd -O found "$@"
  (( $#found )) && print -l -- "<""match>"${^found}"</match>"
  builtin compadd "$@"
}
finish() { print "<""end>"; exit }
comppostfuncs=(finish); bindkey "^I" complete-word'
zpty shell 'SETUP=$setup zsh -f -i'
zpty -w shell 'eval $SETUP; print "<""ready>"'
zpty -r shell output '*<ready>*'
zpty -w -n shell "$1"$'\t'
zpty -r shell output '*<end>*'
print -r -- $output
zpty -d shell
