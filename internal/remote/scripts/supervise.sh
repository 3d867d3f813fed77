# Arguments: ID LANGUAGE TIMEOUT [NAME=VALUE...]. It inherits the job's lock as descriptor 9.
dir=$state/jobs/$1 language=$2 timeout=$3
shift 3
cd "$dir"
token=$(readlink claim)

collect() {
	# Only exec truly closes the lock: round a function, a shell keeps a copy to restore.
	exec 9>&-
	n=0
	while stdbuf -o0 head -c $segment >"out/$n" && [ "$(stat -c %s "out/$n")" -eq $segment ]; do
		: >"out/$((n += 1))"
		# Readers hold the directory's lock.
		[ $n -lt 3 ] || flock out rm "out/$((n - 2))"
	done
}

snapshot() {
	find "$root" -mindepth 1 -ignore_readdir_race -name .git -prune -o ! -type d -printf '%m %s %T@ %i/%P\0' >"$1"
}

compare() {
	snapshot after || return
	export LC_ALL=C
	sort -z before after | uniq -zu | cut -zd/ -f2- | sort -zu >changed
	[ "$(stat -c %s changed)" -le 1048576 ]
}

publish() {
	echo "$@" >status.new
	mv status.new status
	exit
}

# The command has a session of its own, so that its "kill 0" spares those who watch it.
cat >launch <<'END'
dir=$PWD root=$1 language=$2
shift 2
echo $$ >session
exec >&8 2>&8
cd "$root" || exit 126
[ "$language" = shell ] || exec env -- "$@" python3 -u - <"$dir/command"
exec env -- "$@" bash "$dir/command"
END

compared=true
snapshot before || compared=false
[ ! -e stop ] || publish 137 stopped false

mkfifo "$token"
exec 7>draining
flock 7
collect <"$token" &
exec 7>&-

# The inner shell always ends with 0, so 124 can only mean the deadline.
result=0
(
	export RECKON_JOB="$token"
	exec timeout --foreground "$timeout" sh -c 'setsid -w sh launch "$@"; echo $? >exit' sh \
		"$root" "$language" "$@" 8>"$token" 9>&-
) || result=$?

status=137 ending=itself
[ ! -s exit ] || read -r status <exit
if [ "$result" = 124 ]; then
	status=137 ending=timeout
elif [ -e stop ] && [ "$status" = 137 ]; then
	ending=stopped
fi

# With a process that cannot be killed there is no status to give, and the job reads as lost.
reap || exit
$compared && compare || compared=false
rm -f before after
publish "$status" "$ending" "$compared"
