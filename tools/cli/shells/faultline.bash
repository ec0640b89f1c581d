# Completion for bash. The words come from the command itself; where it has none, bash offers files.
_faultline() {
  local line=${COMP_LINE:0:COMP_POINT}
  # Bash replaces only what follows the last = or : of a word.
  local word=${line##* }
  local kept=${word%"$2"}
  mapfile -t COMPREPLY < <("${1/#\~/$HOME}" complete "$line" 2>/dev/null)
  COMPREPLY=("${COMPREPLY[@]#"$kept"}")
  [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
}
complete -o default -F _faultline faultline
