# Arguments: CONFINE. Refuses unless a command that may write nothing runs, and cannot write.
[ ! -e "$state/confined/proven" ] || exit 0
unshare --user --map-root-user --mount sh -c "$1" sh "$root" "$state" "$(id -u)" "$(id -g)" '' sh -c '
	mount -n -o remount,bind,rw "$(stat -c %m .)" 2>/dev/null
	[ ! -w . ] && [ -w "$HOME" ]' || exit 100
touch "$state/confined/proven"
