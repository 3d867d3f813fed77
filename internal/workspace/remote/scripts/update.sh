# The operations that change the workspace. Their first argument names a directory in vault/updates:
#
#   planned   removed before any path is changed, so it proves that none has been
#   ticket.T  the changes of one attempt, which can do nothing once this has been removed
#   staged/   what waits to be put in place. It leaves no later than its change is made
#   ended     made once every change has been

lock_update() {
	update=$vault/updates/$1
	export update
	exec 9>>"$state/write.lock"
	flock 9
}

# Arguments: TICKET SCRIPT. The script gets KIND MODE CONTENT STAGED PATH, for each change.
each_change() {
	xargs -r0 -n5 sh -c "(set -eu; staged=\$update/staged/\$4; $2) || exit 255" sh <"$update/ticket.$1"
}

op_plan() {
	lock_update "$1"
	[ -d "$update" ] || { mkdir "$update" && touch "$update/planned"; }
}

# Bars the attempts that are still on their way, so that what it prints stays true.
op_settle() {
	lock_update "$1"
	cd "$update" 2>/dev/null || return 0
	rm -f ticket.*
	find . -mindepth 1 -printf '%f\0'
}

op_forget() {
	lock_update "$1"
	rm -rf "$update"
}

# Arguments: UPDATE TICKET.
op_stage() {
	lock_update "$1"
	[ -e "$update/ticket.$2" ] || refuse 'the change was called off'
	enter
	rm -rf "$update/staged"
	mkdir "$update/staged"
	each_change "$2" '
		above=${5%/*}
		while [ ! -d "$above" ]; do above=${above%/*}; done
		[ -w "$above" ] || { echo "cannot write in $above" >&2; exit 1; }
		case $1 in
		file) git cat-file blob "$3" >"$staged"; chmod "$2" "$staged" ;;
		link) ln -sT -- "$3" "$staged" ;;
		*) touch "$staged" ;;
		esac' || exit 100
}

# Arguments: UPDATE TICKET. It deletes first, since a file may become a directory or the reverse.
op_commit() {
	lock_update "$1"
	[ -e "$update/ticket.$2" ] || refuse 'the change was called off'
	enter
	rm -f "$update/planned"
	each_change "$2" '[ "$1" != absent ] || { rm "$staged"; rm -f "$5"; }'
	each_change "$2" '
		[ "$1" != absent ] || exit 0
		mkdir -p "${5%/*}"
		[ -L "$5" ] || [ ! -d "$5" ] || find "$5" -type d -delete
		mv -fT "$staged" "$5"'
	each_change "$2" '
		above=${5%/*}
		[ "$1" = absent ] && [ "$(realpath -qe "$above")" = "$PWD${above#.}" ] || exit 0
		rmdir -p "$above" 2>/dev/null || :'
	touch "$update/ended"
	rm -rf "$update/ticket.$2" "$update/staged"
}

"op_$operation" "$@"
