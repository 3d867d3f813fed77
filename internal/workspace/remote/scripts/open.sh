# Prints where the workspace and the state directory are.
for needed in bash find flock git grep realpath setsid sha256sum stdbuf timeout; do
	command -v "$needed" >/dev/null && continue
	echo "the sandbox's template lacks the command $needed" >&2
	exit 100
done
cd
mkdir -p workspace .reckon/jobs .reckon/tmp
printf '%s\0%s' "$(realpath workspace)" "$(realpath .reckon)"
