# Arguments: START [OPTION...], where the options are git's. It prints the words of a test for find, which holds
# for directories below START that git ignores. That is only a hint: the worker judges, and asks for what it lacks.
# So it leaves out the names that would need quoting, and a failure only costs time.
ignored_below() (
	below=$1
	shift
	export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 XDG_CONFIG_HOME=/dev/null GIT_DIR="$state/empty.git" LC_ALL=C
	[ -d "$GIT_DIR/objects" ] || git init -q --bare --template= 2>/dev/null || :
	echo -false
	timeout 10 git "$@" --work-tree=. --literal-pathspecs --no-optional-locks \
		status --porcelain -z --untracked-files=all --ignored=matching -- "$below" 2>/dev/null |
		sed -znE 's,^!! ([[:alnum:]._@/-]+)/$,-o -path ./\1,p' | head -z -n 500 | tr '\0' '\n'
)

