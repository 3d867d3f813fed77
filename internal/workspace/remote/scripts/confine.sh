# Arguments: ROOT STATE UID GID [WRITABLE...] "" COMMAND... It runs as root of new user and mount
# namespaces, and runs the command where only the writable paths, a home and a /tmp can change.
# If any step fails, the command does not run.
set -eu
root=$1 own=$2/confined uid=$3 gid=$4
shift 4
trap 'echo "the command was not run, since it could not be held to workspace.writable" >&2; exit 126' EXIT

# Listed before the grants are, which are mounts of their own and so stay writable.
mounts=$(sed -nE 's/^([^ ]+ ){4}([^ ]+) rw[, ].*/\2/p' /proc/self/mountinfo | sed 's/\\/\\0/g')
grant() { mount -n --bind "$1" "$1"; }

while [ -n "$1" ]; do
	entry=$1 name=$root/${1%/}
	shift
	[ "$entry" != ./ ] || name=$root
	# A link would let the workspace's own files choose what the entry covers.
	[ "$(realpath -m "$name" && echo .)" = "$name
." ] || continue
	case $entry in
	*/) ! mkdir -p "$name" 2>/dev/null || grant "$name" ;;
	*) [ ! -f "$name" ] || [ "$(stat -c %h "$name")" != 1 ] || grant "$name" ;;
	esac
done
shift
mkdir -p "$own/home" "$own/tmp" "$own/dev"
grant "$own/home"
grant "$own/tmp"

# A read-only mount does not stop a write to a device, such as the disk itself.
mount -n -t tmpfs -o mode=755 tmpfs "$own/dev"
for device in null zero full random urandom; do
	touch "$own/dev/$device"
	mount -n --bind "/dev/$device" "$own/dev/$device"
done
mkdir "$own/dev/shm"
ln -s /proc/self/fd "$own/dev/fd"
ln -s fd/0 "$own/dev/stdin"
ln -s fd/1 "$own/dev/stdout"
ln -s fd/2 "$own/dev/stderr"

printf '%s\n' "$mounts" | while read -r escaped; do
	point=$(printf %b "$escaped")
	case $point in '' | /proc | /dev | /dev/*) continue ;; esac
	# One that lies under another mount, or behind a closed directory, cannot be reached anyway.
	mount -n -o remount,bind,ro "$point" 2>/dev/null || ! mountpoint -q "$point" || {
		echo "$point cannot be made read-only" >&2
		exit 1
	}
done
# The rest of /proc must stay writable for the second unshare.
mount -n --rbind /proc/sys /proc/sys
mount -n -o remount,bind,ro /proc/sys
mount -n --rbind "$own/dev" /dev
case $root in /tmp/*) ;; *) mount -n --bind "$own/tmp" /tmp ;; esac
[ ! -w "$own" ]

cd "$root"
export HOME="$own/home" TMPDIR="$own/tmp"
# The model is told of paths that begin with these. Mounts are read-only by now, so a link that
# an earlier command left here leads nowhere.
ln -sT "${own%/*}" "$HOME/.reckon" 2>/dev/null || :
ln -sT "${own%/*/*}/workspace" "$HOME/workspace" 2>/dev/null || :
trap - EXIT
# From a second user namespace, the mounts of the first cannot be undone.
exec unshare --user --map-user="$uid" --map-group="$gid" -- "$@"
