# Sourced by the scripts that install things, which set $tools to their folder.

# once NAME COMMAND... runs the command again only if it failed or has changed.
once() {
	stamp=$tools/$1.installed
	shift
	[ "$(cat "$stamp" 2>/dev/null)" = "$*" ] && return
	"$@"
	echo "$*" >"$stamp"
}
