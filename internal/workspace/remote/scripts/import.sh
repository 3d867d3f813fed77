# Unpacks the archive $1 as the directory $2, unless that is there. It appears whole or not at all.
archive=$1 dir=$2
if [ ! -d "$dir" ]; then
	staging=$(mktemp -d "$state/tmp/import.XXXXXX")
	tar -xmf "$archive" -C "$staging"
	mkdir -p "${dir%/*}"
	mv -T "$staging" "$dir" || [ -d "$dir" ]
	rm -rf "$staging"
fi
rm -f "$archive"
