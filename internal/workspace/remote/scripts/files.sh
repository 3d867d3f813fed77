# Arguments: OPERATION PATH [...]. Statuses from 100 up are refusals; see script.go.
operation=$1 name=$2
shift 2
entry='%y %m %s %T@/%P\0'

refuse() { echo "$1" >&2; exit 100; }
need_file() { [ -e "$real" ] || exit 101; }
need_directory() { need_file; [ -d "$real" ] || refuse 'not a directory'; }
need_regular() {
	[ ! -d "$real" ] || refuse 'is a directory'
	[ -f "$real" ] || refuse 'is not a regular file'
}

# Sets real to where a path leads. The dot protects a name that ends in a newline.
locate() {
	case $1 in /*) exit 102 ;; esac
	real=$(realpath -m -- "$root/$1" && echo .) || exit 100
	real=${real%?.}
	case $real/ in "$root"/*) ;; *) exit 102 ;; esac
	# realpath leaves a link in place only if it cannot be followed to an end.
	[ ! -L "$real" ] || refuse 'too many levels of symbolic links'
}
locate "$name"

# Sets nearest to real or, if that is missing, to the innermost path above it that exists.
find_nearest() {
	nearest=$real
	while [ ! -e "$nearest" ] && [ "$nearest" != "$root" ]; do nearest=${nearest%/*}; done
}

op_resolve() {
	if [ "$real" = "$root" ]; then printf .; else printf %s "${real#"$root"/}"; fi
}

op_check() {
	find_nearest
	if [ -e "$real" ]; then need_regular; elif [ ! -d "$nearest" ]; then refuse 'not a directory'; fi
	op_resolve
}

# Arguments: the entries of a write-set.
op_entries() {
	for listed; do
		locate "${listed%/}"
		[ "$listed" = ./ ] || [ "$real" = "$root/${listed%/}" ] ||
			refuse "\"$listed\": it passes through a symbolic link; list \"$(op_resolve)\" instead"
		case $listed in
		*/) [ -d "$real" ] || [ ! -e "$real" ] || refuse "\"$listed\": it ends in a slash but is not a directory" ;;
		*) [ ! -d "$real" ] || refuse "\"$listed\": it is a directory; list \"$listed/\" instead" ;;
		esac
	done
}

op_stamp() { find_nearest; find "$nearest" -maxdepth 0 -printf '%i %C@'; }

op_stat() { need_file; find "$real" -maxdepth 0 -printf "$entry"; }

op_list() {
	need_directory
	[ -r "$real" ] && [ -x "$real" ] || exit 104
	find "$real" -mindepth 1 -maxdepth 1 -ignore_readdir_race -printf "$entry"
}

op_walk() {
	need_directory
	find "$real" -mindepth 1 -ignore_readdir_race -name .git -prune -o \
		-printf "$entry" -type d \( ! -readable -o ! -executable \) -prune
}

# Prints an archive of the files whose names it reads. The worker asks singly for those that are
# missing from it, so a failure, or a sandbox without tar, only costs time.
archive() {
	TAR_OPTIONS= tar --create --file=- --format=gnu --no-recursion --hard-dereference --ignore-failed-read \
		--null --no-unquote --files-from=- 2>/dev/null || :
}

op_pack() { cd "$root"; printf './%s\0' "$@" | archive; }

# A small file is sent at once, which saves a round trip. A large one is only named.
op_open() {
	need_file
	need_regular
	[ -r "$real" ] || exit 104
	if [ "$(stat -c %s "$real")" -gt 262144 ]; then
		printf '%s\0' "$real"
	else
		printf '\0'
		cat "$real"
	fi
}

# A write whose request is still on its way finds the mark, and one under way is waited for.
op_fence() {
	mkdir -p "$state/fenced"
	flock "$state/write.lock" touch "$state/fenced/$1"
}

# Calls a function for each file of a write: PATH UPLOAD BEFORE STAGING.
each() {
	step=$1
	shift
	while [ $# -gt 0 ]; do
		"$step" "$1" "$2" "$3" "$4"
		shift 4
	done
}

verify() {
	[ ! -e "$state/fenced/$4" ] || refuse 'the write was called off'
	locate "$1"
	found=
	if [ -e "$real" ]; then
		need_regular
		found=$(sha256sum <"$real") || exit 100
	else
		# A name that is too long also fails the test above, and would fail the rename.
		why=$(LC_ALL=C stat -- "$real" 2>&1) || :
		case $why in *'No such file or directory') ;; *) refuse "$why" ;; esac
	fi
	[ "${found%% *}" = "$3" ] || exit 103
}

stage() {
	locate "$1"
	missing=${real%/*}
	while [ ! -e "$missing" ]; do
		printf '%s\0' "$missing" >>"$state/made" || exit 100
		missing=${missing%/*}
	done
	mkdir -p "${real%/*}" && mv -fT "$2" "${real%/*}/$4" || exit 100
	[ -z "$3" ] || chmod --reference="$real" "${real%/*}/$4" || exit 100
	sync "${real%/*}/$4" || exit 100
}

# Once one file is in place, a failure is no longer a refusal.
place() {
	real=$root/$1
	mv -fT "${real%/*}/$4" "$real" || exit "$failure"
	failure=1
}

discard() {
	real=$root/$1
	rm -f "$2" "${real%/*}/$4" 2>/dev/null || :
}

# The files are written in a subshell, so that whatever ends it leaves the arguments for discard.
op_write() {
	# Two writers must not both find the content that they expect.
	exec 9>>"$state/write.lock"
	flock 9
	failure=100 status=0
	rm -f "$state/made"
	(each verify "$@"; each stage "$@"; each verify "$@"; each place "$@") || status=$?
	each discard "$@"
	[ "$status" = 0 ] || sort -rz "$state/made" 2>/dev/null | xargs -r0 rmdir 2>/dev/null || :
	exit "$status"
}

"op_$operation" "$@"
