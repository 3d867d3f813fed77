# An operation for files.sh, which sends all that a search needs at once.

# A listing has a record for each entry, with its path from the root, and the record ">PATH" for each
# directory that it has in full.
listed='%y %m %s %T@/%p\0'

# Calls a function for each directory above start, which it puts before the other arguments.
each_above() {
	above=$start step=$1
	shift
	while [ "$above" != . ]; do
		above=${above%/*}
		"$step" "$above" "$@"
	done
}

# Arguments: DIRECTORY ACTION...
find_in() {
	dir=$1
	shift
	find "$dir" -mindepth 1 -maxdepth 1 -ignore_readdir_race "$@"
}

# Arguments: ACTION... It does not enter the directories for which the test in shut holds.
find_below() { find "$start" -mindepth 1 -ignore_readdir_race \( \( $shut \) -prune -o -true \) "$@"; }

mark_listed() { printf '>%s\0' "$1"; }

# It lists enough of each .git for the worker to know which of git's records are missing.
print_listing() {
	set -- -printf "$listed" -name .git -type d -readable -executable -printf '>%p\0' \
		-exec find {} -mindepth 1 -maxdepth 1 -ignore_readdir_race -printf "$listed" \; \
		-exec find {}/info -maxdepth 1 -path '*/.git/info' -type d -readable -printf '>%p\0' -o -path '*/.git/info/*' -printf "$listed" \;
	each_above mark_listed
	each_above find_in "$@"
	mark_listed "$start"
	find_below \( -type d ! \( $shut \) -printf '>%p\0' -o -true \) "$@"
}

# Prints the names of the files that say what git ignores.
name_rules() {
	set -- \( -name .gitignore -o -name .git \) -type f -size -257k -print0 -o -name .git -type d \
		-exec find {}/HEAD {}/config {}/index {}/info/exclude -maxdepth 0 -type f -size -16M -print0 \;
	each_above find_in "$@"
	find_below "$@"
}

# Arguments: NAMES, a pattern. It prints the names of the files that the search may read.
name_content() {
	[ -n "$1" ] || return 0
	find_below -type f -size -8193k -name "$1" -print0
}

# Arguments: NAMES LIMIT. It prints the resolved path, that path's own entry after "=", a listing, an empty record,
# and an archive. All is cut at the limit, so the archive has what fits.
op_survey() {
	cd "$root"
	start=.${real#"$root"}
	op_resolve
	printf '\0'
	[ ! -e "$start" ] || find "$start" -maxdepth 0 -printf "=$entry"
	if [ -d "$start" ] && [ -r "$start" ] && [ -x "$start" ]; then
		ignored=$(ignored_below "$start" -c core.excludesFile=.git/info/exclude)
		shut="-name .git -o -type d ( ! -readable -o ! -executable -o $ignored )"
		{
			print_listing
			printf '\0'
			{ name_rules; name_content "$1"; } | archive
		} 2>/dev/null | head -c "$2"
	else
		printf '\0'
		[ -z "$1" ] || find "$start" -maxdepth 0 -type f -size -8193k -print0 2>/dev/null | archive
	fi
}

