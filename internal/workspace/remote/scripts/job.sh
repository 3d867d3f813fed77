# Arguments: OPERATION ID [...]. Every operation is safe to repeat.
operation=$1 dir=$state/jobs/$2
shift 2
[ "$operation" != reserve ] || mkdir -p "$dir/out"
if ! cd "$dir" 2>/dev/null; then
	case $operation in
	start) echo "the job's directory is gone" >&2 && exit 1 ;;
	tail) echo 0 ;;
	*) echo lost 0 none false 0 missing 0 ;;
	esac
	exit
fi

# Prints what no copy of a file shares, nor a disk image on a machine that has booted again.
identity() {
	{ stat -c '%i %z' "$1" && cat /proc/sys/kernel/random/boot_id; } 2>/dev/null | sha256sum | cut -c-32
}

original() { [ "$(identity "ticket.$1")" = "$(readlink "stamp.$1")" ]; }

# Sets token, and succeeds if a supervisor has been started.
claimed() { token=$(readlink claim) && [ "$token" != fenced ]; }

# Bars a ticket from starting the job, and succeeds if that proves that the job never started.
fence() {
	if original "$1"; then taker=fenced; else taker=copied; fi
	mv -T "ticket.$1" "$taker.$1" 2>/dev/null || :
	[ -e "fenced.$1" ] && ! claimed
}

# Arguments: TICKET UPLOAD HEAD. The upload can be moved only once, so a request that arrives late
# cannot bring back a ticket that has been used. HEAD is how much of the output's beginning to keep.
op_reserve() {
	[ -L head ] || ln -sT "$3" head || :
	if mv -T "$2" "ticket.$1"; then
		ln -sT "$(identity "ticket.$1")" "stamp.$1"
	fi
	[ -e "ticket.$1" ]
}

# Arguments: TOKEN SUPERVISOR. Makes every file without which the supervisor could not start.
furnish() {
	printf %s "$2" >supervise && touch supervise.log draining out/0 && { [ -p "$1" ] || mkfifo "$1"; }
}

refuse() {
	fence "$1" || { echo 'the job has been started before, or its record is damaged' >&2; exit 1; }
	echo "$2" >&2
	exit 100
}

# Arguments: TICKET TOKEN SUPERVISOR.
op_start() {
	no_room="the sandbox's disk is full or failing"
	true >>lock || refuse "$1" "$no_room"
	# The lock is taken before the ticket, so a job with no ticket and a free lock is over.
	exec 9>>lock
	until [ -L claim ] || flock -w 0.1 9; do :; done
	if [ ! -L claim ] && original "$1"; then
		furnish "$2" "$3" || refuse "$1" "$no_room"
		if mv -T "ticket.$1" command; then
			if ln -sT "$2" claim; then
				setsid -f sh supervise </dev/null >supervise.log 2>&1
				return
			fi
			mv -T command "fenced.$1"
		fi
	fi
	# Finding our own token means that this very request was sent before.
	[ "$(readlink claim)" = "$2" ] || refuse "$1" 'the job was called off before it started'
}

# Sets total, and keeps the collector from removing the segments that hold the end of the output.
measure() {
	total=0
	[ -d out ] || return 0
	exec 8<out
	flock -s 8
	last=$(ls out | sort -n | tail -n 1)
	[ -z "$last" ] || total=$((last * segment + $(stat -c %s "out/$last")))
}

# Prints the output from offset $1 up to offset $2.
slice() {
	at=$1
	while [ "$at" -lt "$2" ]; do
		count=$((segment - at % segment))
		count=$((count < $2 - at ? count : $2 - at))
		dd if="out/$((at / segment))" iflag=skip_bytes,count_bytes bs=64K skip=$((at % segment)) count=$count status=none
		at=$((at + count))
	done
}

op_tail() {
	measure
	from=$((total - ($2 < segment ? $2 : segment)))
	from=$((from > $1 ? from : $1))
	echo $from
	slice $from $total
}

# Sets the facts that report prints.
look() {
	status=0 ending=none compared=false trouble=none
	[ ! -e unwritten ] || trouble=unwritten
	if [ ! -e status ] && held lock; then
		phase=running
	elif [ -e status ]; then
		phase=exited
		{ read -r status ending compared; read -r trouble || trouble=none; } <status
	else
		phase=lost
		claimed || trouble=missing
	fi
}

report() {
	measure
	[ $phase = exited ] && head=$(readlink head) || head=32768
	kept=$((total < head + 32768 ? total : head + 32768))
	echo "$phase $status $ending $compared $total $trouble $kept"
	if [ $kept -eq $total ]; then
		slice 0 $total
	else
		slice 0 "$head"
		slice $((total - 32768)) $total
	fi
	[ "$compared" = false ] || cat changed
}

op_settle() {
	look
	report
}

op_fence() {
	fence "$1" || :
	look
	# This comes after the look, since a starter may have given the ticket back just before it went.
	if fence "$1"; then
		phase=never_started trouble=none
	elif [ $trouble = missing ] && [ -e "copied.$1" ]; then
		trouble=copied
	fi
	report
}

# The wait is short because the script outlives a caller that has gone away.
op_wait() {
	held lock 20 || :
	op_settle
}

op_stop() {
	if claimed && [ ! -e status ]; then
		# On a full disk the command is killed all the same, and only the word "stopped" is lost.
		touch stop || :
		# With no supervisor, the session's id may have passed to somebody else.
		held lock || rm -f session
		# The supervisor may be just about to launch the command, hence the loop.
		tries=0
		while reap && held lock 0.2 && [ $((tries += 1)) -lt 100 ]; do :; done
	fi
	op_settle
}

"op_$operation" "$@"
