# Arguments: OPERATION [...]. Every operation is safe to repeat.
operation=$1
shift
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 XDG_CONFIG_HOME=/dev/null
cd "$root"
exec 9>>"$state/git.lock"
flock 9

refuse() { echo "$1" >&2; exit 100; }

op_seed() {
	if [ -e "$state/seeded" ]; then
		rm -f "$1"
		read -r seeded <"$state/seeded"
		[ "$seeded" = "$2" ] || refuse "it already holds commit $seeded"
		return
	fi
	rm -f "$state/baseline" # that of a workspace which was still empty
	git init -q
	git bundle unbundle "$1" >/dev/null
	git cat-file -e "$2^{commit}" 2>/dev/null || refuse "the bundle lacks commit $2"
	git rev-list "$2" >/dev/null 2>&1 || echo "$2" >.git/shallow
	git checkout -q --force --detach "$2"
	git ls-files -z >"$state/tracked"
	publish "$state/seeded" "$2"
	rm -f "$1"
}

publish() {
	echo "$2" >"$1.new"
	mv "$1.new" "$1"
}

# Sets tree to the id of the workspace's present state. The repository lies outside the
# workspace, so nothing that commands do to the workspace's own has any bearing on it.
snapshot() {
	repository=$state/baseline.git
	git init -q --bare --template= "$repository"
	export GIT_DIR="$repository" GIT_WORK_TREE="$root" GIT_INDEX_FILE="$repository/scratch"
	mkdir -p "$GIT_DIR/info"
	echo '* -text -ident -filter -working-tree-encoding !diff' >"$GIT_DIR/info/attributes"
	rm -f "$GIT_INDEX_FILE" "$GIT_INDEX_FILE.lock"
	if [ -e "$state/baseline" ]; then
		cp -p "$GIT_DIR/index" "$GIT_INDEX_FILE"
	elif [ -e "$state/tracked" ]; then
		git update-index --add --remove -z --stdin <"$state/tracked" 2>/dev/null || :
	fi
	# git takes a nested repository for a plain directory only if the index has a file in it.
	# These do not exist, so "add" drops them again.
	empty=$(git hash-object -w /dev/null)
	find . -mindepth 2 -name .git -prune -printf "100644 $empty\\t%P-placeholder\\0" 2>/dev/null |
		git update-index -z --index-info
	git add --all
	tree=$(git write-tree)
}

op_baseline() {
	[ ! -e "$state/baseline" ] || return 0
	snapshot
	mv "$GIT_INDEX_FILE" "$GIT_DIR/index"
	publish "$state/baseline" "$tree"
}

op_digest() {
	snapshot
	echo "$tree"
}

op_patch() {
	[ -e "$state/baseline" ] || refuse 'no baseline was recorded'
	snapshot
	git diff-tree -p --binary "$(cat "$state/baseline")" "$tree" >"$state/patch"
	[ "$(stat -c %s "$state/patch")" -le 33554432 ] || refuse 'the patch is larger than 32 MiB'
	cat "$state/patch"
}

"op_$operation" "$@"
