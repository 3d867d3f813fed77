package policy

import (
	"regexp"
	"slices"
)

// maxDirectories is how many different directories of one script are told apart. Each is compared
// with every withheld file, for every command that reads.
const maxDirectories = 64

// attachedDirectory is env's option with its value in the same word.
var attachedDirectory = regexp.MustCompile(`^(?:-[iv]*C|--ch[a-z]*=)(.+)$`)

// noteDirectories records where a command moves to. One more than [maxDirectories] is kept, to
// show that there were too many.
func (s *shellScript) noteDirectories(command shellCommand) {
	for _, directory := range command.enters() {
		if len(s.directories) <= maxDirectories && !slices.Contains(s.directories, directory) {
			s.directories = append(s.directories, directory)
		}
	}
}

// enters returns the directories that a command may enter.
func (c shellCommand) enters() []shellWord {
	switch c.name() {
	case "cd", "pushd":
		if operands := c.operands(); len(operands) > 0 {
			return operands
		}
		return []shellWord{{text: "~"}}
	case "env":
		return envDirectories(c.args())
	}
	return nil
}

func envDirectories(args []shellWord) []shellWord {
	options := args[:len(args)-len(skipOptions(args, launchers["env"]))]
	var directories []shellWord
	for i, option := range options {
		if i > 0 && hasWord(options[i-1:i], "-C", "--chdir") {
			directories = append(directories, option)
		} else if attached := attachedDirectory.FindStringSubmatch(option.text); attached != nil {
			option.text = attached[1]
			directories = append(directories, option)
		}
	}
	return directories
}
