# Arguments: OPERATION [...]. It keeps what checkpoints and merges need, under $state:
#
#   vault/objects.git   the content of files. git is only a store that takes many files at once
#   vault/manifests/ID  a snapshot: which path holds what
#   copies/NAME         a child's working copy
operation=$1 vault=$state/vault
shift
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 XDG_CONFIG_HOME=/dev/null GIT_DIR="$vault/objects.git"
if [ ! -d "$GIT_DIR" ]; then
	mkdir -p "$vault/manifests" "$vault/updates" "$state/copies"
	fresh=$(mktemp -d "$vault/new.XXXXXX")
	GIT_DIR=$fresh git init -q --bare --template=
	mv -T "$fresh" "$GIT_DIR" 2>/dev/null || rm -rf "$fresh"
fi

refuse() { echo "$1" >&2; exit 100; }
enter() { cd -P "$root" && [ "$PWD" = "$root" ] || exit 101; }

# Arguments: LIMIT ENTER_IGNORED. The output is cut one byte past the limit.
op_list() {
	enter
	ignored=-false
	[ "$2" = true ] || ignored=$(ignored_below .)
	{
		find . -mindepth 1 -ignore_readdir_race \
			\( -type d \( $ignored \) -printf 'true ' -prune -o -printf 'false ' \) \
			\( \( -type l -o -readable \( ! -type d -o -executable \) \) -printf 'true ' -o -printf 'false ' -prune \) \
			-printf '%y %m %s/%P\0%l\0' \( -iname .git -o -name '.reckon-staging-*' \) -prune && printf end
	} | head -c $(($1 + 1))
}

# Arguments: UPLOAD. Each of its lines has a file's size, a tab and its quoted path.
take_upload() {
	trap 'rm -f "$upload"' EXIT
	upload=$1
	enter
}

identify() { cut -f2 "$upload" | git hash-object --no-filters "$@" --stdin-paths || exit 100; }

# Prints the size of the files whose content is not stored yet.
size_unstored() {
	identify | git cat-file --batch-check | paste - "$upload" | sed -n 's/^[^ ]* missing\t//p' | {
		total=0
		while read -r size _; do total=$((total + size)); done
		echo "$total"
	}
}

op_identify() {
	take_upload "$1"
	identify
}

# Arguments: UPLOAD BYTES, the size of all its files. A checkpoint must not take the room that commands need.
op_keep() {
	take_upload "$1"
	room=$(($(stat -f -c '%a * %S' "$vault")))
	[ "$2" -le "$room" ] || [ "$(size_unstored)" -le "$room" ] || exit 105
	identify -w
}

op_put() { git hash-object --no-filters -w "$1" && rm "$1"; }
op_get() { git cat-file blob "$1"; }
op_save() { mv -fT "$1" "$vault/manifests/$2"; }

op_load() {
	[ -e "$vault/manifests/$1" ] || exit 101
	cat "$vault/manifests/$1"
}

erase() {
	[ -e "$1" ] || return 0
	chmod -R u+rwX "$1"
	rm -rf "$1"
}

lock_copy() {
	copy=$state/copies/$1
	exec 9>>"$copy.lock"
	flock 9
}

# Arguments: NAME FILES BYTES. The copy appears whole or not at all.
op_copy() {
	lock_copy "$1"
	[ ! -d "$copy" ] || return 0
	enter
	[ "$(du -s --inodes . | cut -f1)" -le "$2" ] && [ "$(du -sb . | cut -f1)" -le "$3" ] ||
		refuse "the workspace is too large: over $2 files or $(($3 / 1048576)) MiB, ignored files and .git included"
	erase "$copy.new"
	trap 'erase "$copy.new"' EXIT
	cp -RP --preserve=mode,timestamps . "$copy.new" || exit 100
	cd "$copy.new"
	# These would lead back to the original, or hold one of its locks.
	find . -type l \( -lname "$root" -o -lname "$root/*" \) -exec sh -ec '
		root=$1 copy=$2
		shift 2
		for link; do
			target=$(readlink "$link" && echo .)
			target=${target%?.}
			ln -sfT "$copy${target#"$root"}" "$link"
		done' sh "$root" "$copy" {} +
	find . -name .git ! -type d -exec sh -c '
		for pointer; do
			target=$([ -L "$pointer" ] || [ ! -f "$pointer" ] || sed -n "1s/^gitdir: //p" "$pointer")
			case $target in "" | /*) ;; *)
				case $(realpath -ms "${pointer%/*}/$target")/ in "$PWD"/*) continue ;; esac ;;
			esac
			rm -f "$pointer"
		done' sh {} +
	if [ -d .git ] && [ ! -L .git ]; then
		rm -rf .git/worktrees .git/commondir .git/gitdir .git/locked .git/config.worktree
		find .git -type f -name '*.lock' -delete
		git config --file .git/config --unset-all core.worktree || :
	fi
	mv -T "$copy.new" "$copy"
}

op_has() { [ -d "$state/copies/$1" ] || exit 101; }

# Half a copy must never be taken for a whole one, from which the child deleted the rest.
op_discard() {
	lock_copy "$1"
	erase "$copy.old"
	[ ! -e "$copy" ] || mv -T "$copy" "$copy.old"
	erase "$copy.old"
}

