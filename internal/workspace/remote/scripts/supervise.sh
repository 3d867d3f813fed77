# Arguments: ID LANGUAGE TIMEOUT CONFINE COUNT [WRITABLE...] [NAME=VALUE...]. CONFINE is confine.sh, or
# empty if there is no write-set, and COUNT is the number of its entries. It inherits the job's lock as descriptor 9.
dir=$state/jobs/$1 language=$2 timeout=$3
shift 3
cd "$dir"
token=$(readlink claim)

size() { stat -c %s "out/$n" 2>/dev/null || echo 0; }

# Copies the output to disk, and fails if some of it was dropped.
collect() {
	# Only exec truly closes the lock: round a function, a shell keeps a copy to restore.
	exec 9>&-
	n=0 room=$segment dropped=0
	head=$(readlink head) || head=$segment
	while :; do
		if ! stdbuf -o0 head -c $room >>"out/$n"; then
			# Unread, the pipe would block the command, and closed it would kill it.
			dropped=1 room=$((segment - $(size)))
			! timeout --foreground 1 cat >/dev/null || break
		elif [ "$(size)" -eq $segment ]; then
			n=$((n + 1)) room=$segment
			true >"out/$n" || :
			# Readers hold the directory's lock.
			[ $(((n - 2) * segment)) -lt "$head" ] || flock out rm "out/$((n - 2))" || :
		else
			break
		fi
	done
	return $dropped
}

snapshot() {
	find "$root" -mindepth 1 -ignore_readdir_race -name .git -prune -o ! -type d -printf '%m %s %T@ %i/%P\0' >"$1"
}

compare() {
	snapshot after || return
	export LC_ALL=C
	sort -z -o after before after || return
	uniq -zu after | cut -zd/ -f2- | sort -zu >changed || return
	[ "$(stat -c %s changed)" -le 1048576 ]
}

# Arguments: STATUS ENDING COMPARED TROUBLE. This process has the only copy of the status, so it
# tries until the disk takes it, or nobody could read it any more.
publish() {
	until printf '%s %s %s\n%s\n' "$@" >status.new && mv status.new status; do
		[ -L claim ] || exit
		[ -e unwritten ] || mv -T command unwritten || :
		sleep 0.5
	done 2>/dev/null
	exit
}

# The command has a session of its own, so that its "kill 0" spares those who watch it.
launch='
dir=$PWD root=$1 state=$2 language=$3 confine=$4 count=$5
shift 5
echo $$ >session
exec >&8 2>&8
cd "$root" || exit 126
if [ -n "$confine" ]; then
	# The variables come last, so that a PATH among them cannot replace what confines the command.
	left=$#
	set -- "$@" unshare --user --map-root-user --mount sh -c "$confine" sh "$root" "$state" "$(id -u)" "$(id -g)"
	while [ "$count" -gt 0 ]; do
		set -- "$@" "$1"
		shift
		count=$((count - 1)) left=$((left - 1))
	done
	set -- "$@" "" env --
	while [ "$left" -gt 0 ]; do
		set -- "$@" "$1"
		shift
		left=$((left - 1))
	done
else
	set -- env -- "$@"
fi
[ "$language" = shell ] || [ -n "$confine" ] || exec "$@" python3 -u - <"$dir/command"
# A file opened before the mounts change could be opened again for writing, through /proc.
[ "$language" = shell ] || { cat "$dir/command" | "$@" python3 -u -; exit; }
exec "$@" bash "$dir/command"
'

compared=true
snapshot before || compared=false
[ ! -e stop ] || publish 137 stopped false none

exec 7>draining
flock 7
collect <"$token" &
collector=$!
exec 7>&-

# The inner shell always ends with 0, so 124 can only mean the deadline. It passes the command's
# status through a pipe, which a full disk cannot lose.
result=0
status=$(
	export RECKON_JOB="$token"
	exec timeout --foreground "$timeout" sh -c 'setsid -w sh -c "$@" >/dev/null; echo $?' sh \
		"$launch" launch "$root" "$state" "$language" "$@" 8>"$token" 9>&-
) || result=$?

status=${status:-137} ending=itself
if [ "$result" = 124 ]; then
	status=137 ending=timeout
elif [ -e stop ] && [ "$status" = 137 ]; then
	ending=stopped
fi

# With a process that cannot be killed there is no status to give, and the job reads as lost.
reap || exit
trouble=none
wait $collector || trouble=dropped
$compared && compare || compared=false
rm -f before after
$compared || rm -f changed
publish "$status" "$ending" "$compared" $trouble
