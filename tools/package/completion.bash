# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
#
# Bash completion for vhfi. Its table is generated from the argument parser:
#
#   [vhfi up]           the command's options
#   [vhfi up --share]   what an option takes
#   [vhfi exec #0]      what an operand is
#
# A value is a metavar such as FILE or debug|DIR, or WORDS and then the choices.

declare -gA _vhfi_grammar

# _vhfi_offer VALUE PREFIX
_vhfi_offer() {
	case $1 in
	WORDS\ *) compgen -W "${1#WORDS }" -- "$2" ;;
	*DIR) compgen -d -W "$(tr '|' ' ' <<<"${1%DIR}")" -- "$2" ;;
	FILE) compgen -f -- "$2" ;;
	NODE) compgen -W "$(timeout 10 "${COMP_WORDS[0]}" status 2>/dev/null |
		grep -o '^node[0-9]*')" -- "$2" ;;
	CMD) compgen -W -- -- "$2" ;;
	PROGRAM) compgen -c -- "$2" ;;
	esac
}

_vhfi() {
	local command=vhfi operand=0 value='' current=${COMP_WORDS[COMP_CWORD]} index word

	for ((index = 1; index < COMP_CWORD; index++)); do
		word=${COMP_WORDS[index]}
		if [[ $word == -- ]]; then
			((index + 1 == COMP_CWORD)) && value=PROGRAM || value=FILE
			break
		elif [[ $value ]]; then
			# Bash makes three words of --share=DIR.
			[[ $word == = ]] || value=
		elif [[ $word == -* ]]; then
			value=${_vhfi_grammar["$command $word"]-}
		elif [[ ${_vhfi_grammar["$command $word"]-} ]]; then
			command+=" $word"
		else
			operand=$((operand + 1))
		fi
	done

	[[ $current != = ]] || current=
	if [[ ! $value ]]; then
		value=${_vhfi_grammar["$command #$operand"]-}
		[[ $value && $current != -* ]] || value="WORDS ${_vhfi_grammar[$command]}"
	fi
	case $value in
	FILE | *DIR | PROGRAM) compopt -o filenames 2>/dev/null ;;
	esac
	mapfile -t COMPREPLY < <(_vhfi_offer "$value" "$current")
}

complete -F _vhfi vhfi
