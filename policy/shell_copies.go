package policy

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// copyingPrograms put a file's text where no rule protects it.
	copyingPrograms = strings.Fields(". cp dd ln mv rsync source tar zip")

	// tarUnpacks and tarPacks match tar's first argument. The second ends in f, so that the next
	// argument is the archive which is written.
	tarUnpacks = regexp.MustCompile(`^(-?[ajJvz]*[tx][A-Za-z]*|--extract|--list)$`)
	tarPacks   = regexp.MustCompile(`^-?[ajJvz]*c[ajJvz]*f$`)
)

// sources returns the command's files, less those that a copy is known only to write.
func (c shellCommand) sources() []shellWord {
	files := c.files()
	args := c.args()
	if len(files) == 0 {
		return nil
	}
	switch c.name() {
	case "ln", "mv", "rsync":
		return c.withoutDestination(files)
	case "dd":
		return ddInputs(files)
	case "zip":
		if files[0].literal() {
			return files[1:]
		}
	case "tar":
		if len(args) > 2 && tarPacks.MatchString(args[0].text) && args[1].literal() {
			c.words = slices.Concat(c.words[:1], args[2:])
			return c.files()
		}
	}
	return files
}

// withoutDestination drops the last file, unless an option may have named the destination, or the
// last is a glob, whose matches are all sources but one.
func (c shellCommand) withoutDestination(files []shellWord) []shellWord {
	inOption := c.name() != "rsync" && (hasShortOption(c.args(), "t") || hasOption(c.args(), "--t"))
	if inOption || len(files) < 2 || files[len(files)-1].globs {
		return files
	}
	return files[:len(files)-1]
}

func ddInputs(operands []shellWord) []shellWord {
	var inputs []shellWord
	for _, operand := range operands {
		name, isInput := strings.CutPrefix(operand.text, "if=")
		if isInput || !strings.Contains(name, "=") {
			operand.text = name
			inputs = append(inputs, operand)
		}
	}
	return inputs
}

// copiesTree reports whether a directory that the command names gets a new name with all its files.
func (c shellCommand) copiesTree() bool {
	switch c.name() {
	case "cp":
		return hasShortOption(c.args(), "aRr") || hasOption(c.args(), "--ar", "--rec")
	case "tar":
		return len(c.args()) > 0 && !tarUnpacks.MatchString(c.args()[0].text)
	case "ln", "mv", "rsync", "zip":
		return true
	}
	return false
}

// copiesUnnamedFiles reports whether an option takes the files from a list, a pattern or a
// directory that is no operand.
func (c shellCommand) copiesUnnamedFiles() bool {
	switch c.name() {
	case "tar":
		attached := slices.ContainsFunc(c.args(), func(w shellWord) bool { return strings.HasPrefix(w.text, "-C") && w.text != "-C" })
		return c.copiesTree() && (attached || hasOption(c.args(), "-T", "--files-from", "--directory="))
	case "rsync":
		return hasOption(c.args(), "--files-from")
	case "zip":
		return hasShortOption(c.args(), "@R")
	}
	return false
}
