# What a job's supervisor shares with those who ask after it. Both work in the job's directory:
#
#   ticket.T  the command, until it is taken by renaming it: to "command" if it starts, to
#             fenced.T if it never will, and to copied.T if it is not the file that was reserved
#   stamp.T   a link to the ticket's identity
#   claim     a link to the job's token, made once before it starts. Release 1 fences a job by
#             linking it to "fenced", which bars the job but proves nothing
#   lock      held by the starter, then by the supervisor until it ends
#   draining  held by the collector for as long as any process can write output
#   TOKEN     the pipe to the collector
#   session   the id of the command's session
#   out/N     the output in segments: the first, and the last two
#   stop      asks the supervisor to give up
#   status    published by rename, once no process of the job is left
#   unwritten "command" renamed, which needs no room, once the disk has refused the status

segment=1048576

held() { [ -e "$1" ] && ! flock -s -w "${2:-0}" "$1" true; }

# A shell cannot adopt orphans, so the job's processes are known by three marks, of which one is
# enough: its token in their environment, its pipe among their files, or its session.
members() {
	{
		grep -lzxF "RECKON_JOB=$token" /proc/[0-9]*/environ || :
		find /proc/[0-9]*/fd -maxdepth 1 -lname "*/$token" -perm -200 || :
		if read -r session <session; then
			grep -lE "\) [^Z] [0-9]+ [0-9]+ $session [^)]*\$" /proc/[0-9]*/stat || :
		fi
	} 2>/dev/null | cut -d/ -f3
}

# Kills the job's processes, and fails if some will not go. A process can fork between a scan and
# its death, so only the end of the output proves that the scan missed none.
reap() {
	rounds=0
	while pids=$(members); [ -n "$pids" ] || held draining 0.1; do
		[ -z "$pids" ] || kill -KILL $pids 2>/dev/null || sleep 0.05
		[ $((rounds += 1)) -lt 100 ] || return 1
	done
}

