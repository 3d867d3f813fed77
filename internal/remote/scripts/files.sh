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

# The dot protects a name that ends in a newline.
case $name in /*) exit 102 ;; esac
real=$(realpath -m -- "$root/$name" && echo .) || exit 100
real=${real%?.}
case $real/ in "$root"/*) ;; *) exit 102 ;; esac
# realpath leaves a link in place only if it cannot be followed to an end.
[ ! -L "$real" ] || refuse 'too many levels of symbolic links'

op_resolve() {
	if [ "$real" = "$root" ]; then printf .; else printf %s "${real#"$root"/}"; fi
}

op_check() { [ ! -e "$real" ] || need_regular; op_resolve; }

op_stat() { need_file; find "$real" -maxdepth 0 -printf "$entry"; }

op_list() { need_directory; find "$real" -mindepth 1 -maxdepth 1 -ignore_readdir_race -printf "$entry"; }

op_walk() {
	need_directory
	find "$real" -mindepth 1 -ignore_readdir_race -name .git -prune -o \
		-printf "$entry" -type d \( ! -readable -o ! -executable \) -prune
}

# A small file is sent at once, which saves a round trip. A large one is only named.
op_open() {
	need_file
	need_regular
	[ -r "$real" ] || refuse 'permission denied'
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

op_write() {
	upload=$1 before=$2 staging=${real%/*}/$3
	trap 'rm -f "$upload" "$staging"' EXIT
	# Two writers must not both find the content that they expect.
	exec 9>>"$state/write.lock"
	flock 9
	[ ! -e "$state/fenced/$3" ] || refuse 'the write was called off'
	found=
	if [ -e "$real" ]; then
		need_regular
		found=$(sha256sum <"$real") || exit 100
	fi
	[ "${found%% *}" = "$before" ] || exit 103
	mkdir -p "${real%/*}" && mv -fT "$upload" "$staging" || exit 100
	[ -z "$found" ] || chmod --reference="$real" "$staging" || exit 100
	sync "$staging" && mv -fT "$staging" "$real" || exit 100
}

"op_$operation" "$@"
