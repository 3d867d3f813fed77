# Arguments: OPERATION ID [...]. Every operation is safe to repeat.
operation=$1 dir=$state/jobs/$2
shift 2
mkdir -p "$dir/out"
cd "$dir"

claim() {
	ln -sT "$1" claim 2>/dev/null || :
	token=$(readlink claim)
}

op_start() {
	# The lock is taken before the claim, so a claimed job whose lock is free is over.
	exec 9>>lock
	until [ -L claim ] || flock -w 0.1 9; do :; done
	if [ ! -L claim ] && claim "$1" && [ "$token" = "$1" ]; then
		mv "$2" command
		printf %s "$3" >supervise
		setsid -f sh supervise </dev/null >supervise.log 2>&1
		return
	fi
	# Finding our own token means that this very request was sent before.
	token=$(readlink claim)
	[ "$token" != "$1" ] || return 0
	rm -f "$2"
	[ "$token" = fenced ] || { echo 'the job has been started before' >&2; exit 1; }
	echo 'the job was called off before it started' >&2
	exit 100
}

# Sets total, and keeps the collector from removing the segments that hold the end of the output.
measure() {
	exec 8<out
	flock -s 8
	last=$(ls out | sort -n | tail -n 1) total=0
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

op_settle() {
	claim fenced
	status=0 ending=none compared=false
	if [ "$token" = fenced ]; then
		phase=never_started
	elif [ ! -e status ] && held lock; then
		phase=running
	elif [ -e status ]; then
		phase=exited
		read -r status ending compared <status
	else
		phase=lost
	fi
	measure
	echo "$phase $status $ending $compared $total"
	if [ $total -le 65536 ]; then
		slice 0 $total
	else
		slice 0 32768
		slice $((total - 32768)) $total
	fi
	[ "$compared" = false ] || cat changed
}

# The wait is short because the script outlives a caller that has gone away.
op_wait() {
	held lock 20 || :
	op_settle
}

op_stop() {
	claim fenced
	if [ "$token" != fenced ] && [ ! -e status ]; then
		: >stop
		# With no supervisor, the session's id may have passed to somebody else.
		held lock || rm -f session
		# The supervisor may be just about to launch the command, hence the loop.
		tries=0
		while reap && held lock 0.2 && [ $((tries += 1)) -lt 100 ]; do :; done
	fi
	op_settle
}

"op_$operation" "$@"
