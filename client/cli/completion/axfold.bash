# Completion of axfold for bash. The program says what fits.

_axfold() {
  # bash cuts words at @, = and :, so join again the pieces that no blank parts.
  local line=${COMP_LINE:0:COMP_POINT} words=() piece blanks
  for piece in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
    blanks=${line%%[![:space:]]*}
    line=${line#"$blanks"}
    piece=${line:0:${#piece}}
    line=${line#"$piece"}
    if [[ -n $blanks || ${#words[@]} -eq 0 ]]; then
      words+=("$piece")
    else
      words[-1]+=$piece
    fi
  done

  local answer=() settled=${words[-1]%"$2"} candidate
  mapfile -t answer < <("${1/#\~\//$HOME/}" __complete "${words[@]:1}" 2>/dev/null)
  COMPREPLY=()
  [[ ${answer[0]-files} == files || ${words[-2]} == *[\<\>] ]] && compopt -o default && return
  for candidate in "${answer[@]:1}"; do
    candidate=${candidate%%$'\t'*}
    COMPREPLY+=("${candidate#"$settled"}")
  done
}

complete -F _axfold axfold
