package policy

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// gitPrinters are the subcommands that show files' text unless told otherwise, and gitPatchers
	// those that do with one of the patchOptions.
	gitPrinters = strings.Fields("annotate archive blame cat-file diff format-patch grep range-diff show")
	gitPatchers = strings.Fields("diff-files diff-index diff-tree log reflog shortlog stash whatchanged")

	patchLetters = "GLSUWcmpu"
	patchOptions = strings.Fields("--binary --cc --check --color-words --dd --diff-merges --function-context --patch " +
		"--remerge-diff --unified --word-diff")
	summaryOptions = strings.Fields("--name-only --name-status --numstat --quiet --shortstat --stat")

	// showsNoPatch matches the options that keep git show from printing a patch, and formatsCommit
	// those that only say how it prints a commit.
	showsNoPatch  = regexp.MustCompile(`^(-s|--(no-patch|name-only|name-status|numstat|quiet|shortstat|stat(=.*)?))$`)
	formatsCommit = regexp.MustCompile(`^(-\d+|--(oneline|no-color|abbrev-commit|summary|(format|pretty|date)=.*))$`)

	// gitSwitch matches common options that do not take the next word as their value.
	gitSwitch = regexp.MustCompile(`^(-[pw]|-U?\d+|-L\d.*|--(cached|staged|oneline|no-color))$`)
	nearHead  = regexp.MustCompile(`^HEAD([~^]\d*)*$`)
)

// gitCommand is what follows git's own options.
type gitCommand struct {
	subcommand string
	// options are the words before --, and files those after it.
	options []shellWord
	files   []shellWord
}

func (c shellCommand) asGit() gitCommand {
	words := c.essence()[1:]
	if len(words) == 0 {
		return gitCommand{}
	}
	git := gitCommand{subcommand: words[0].text, options: words[1:]}
	if i := slices.IndexFunc(git.options, func(w shellWord) bool { return w.text == "--" }); i >= 0 {
		git.files = git.options[i+1:]
		git.options = git.options[:i]
	}
	return git
}

// gitMayShowAny reports whether a git command may show the text of files that it does not name
// one by one. Git reads them from the repository, which can hold a file that the workspace no
// longer has, so only a file that is there to be judged is safe.
func (c shellCommand) gitMayShowAny(listing Listing) bool {
	git := c.asGit()
	if !git.showsText() {
		return false
	}
	subcommand := git.subcommand
	options := git.options
	files := git.files
	if !hasWord(c.args(), "--") && subcommand != "grep" {
		files = git.undividedFiles()
	}
	elsewhere := len(c.script.directories) > 0 || hasOption(c.args(), "-C", "--git-dir", "--work-tree")
	if elsewhere || hasOption(options, "--full-diff", "--follow", "--cont") || subcommand == "log" && hasShortOption(options, "L") {
		return true
	}
	switch subcommand {
	case "blame", "log":
	case "diff", "grep":
		if slices.ContainsFunc(options, mayNameBlob) {
			return true
		}
		// Outside a repository, or with --no-index, what stands before the -- is a path too.
		if slices.ContainsFunc(listing.Withheld, c.reach().includes) {
			return true
		}
	case "show":
		files = shownFiles(options)
	default:
		return true
	}
	return len(files) == 0 || slices.ContainsFunc(files, func(file shellWord) bool {
		return !file.literal() || !listing.Readable[path.Clean(file.text)]
	})
}

// undividedFiles returns the operands of a command with no --, such as git diff HEAD main.go, or
// none if an option could take one as its value. Git fails on a name that is both a file and a
// revision, so an operand that proves to be a file does limit what is shown.
func (g gitCommand) undividedFiles() []shellWord {
	words := g.options
	if g.subcommand == "blame" && len(words) > 2 && words[0].text == "-L" && words[1].literal() {
		words = words[2:]
	}
	var files []shellWord
	for _, word := range words {
		switch {
		case !word.literal():
			return nil
		case gitSwitch.MatchString(word.text), nearHead.MatchString(word.text):
		case strings.HasPrefix(word.text, "-"):
			return nil
		default:
			files = append(files, word)
		}
	}
	return files
}

// showsOnlySummary reports whether git show is told to print no patch, and given no blob, which it
// prints whatever the options say.
func (g gitCommand) showsOnlySummary() bool {
	quiet := false
	for _, word := range g.options {
		switch {
		case mayNameBlob(word):
			return false
		case showsNoPatch.MatchString(word.text):
			quiet = true
		case strings.HasPrefix(word.text, "-") && !formatsCommit.MatchString(word.text):
			return false
		}
	}
	return quiet
}

func (g gitCommand) showsText() bool {
	subcommand := g.subcommand
	options := g.options
	unknown := slices.ContainsFunc(options, func(w shellWord) bool { return w.expands })
	patch := hasShortOption(options, patchLetters) || hasOption(options, patchOptions...)
	switch {
	case subcommand == "status":
		return hasShortOption(options, "v") || hasOption(options, "--v")
	case subcommand == "diff":
		return patch || unknown || !hasOption(options, summaryOptions...)
	case subcommand == "show":
		return !g.showsOnlySummary()
	case subcommand == "stash":
		return patch && hasWord(options, "show", "list")
	case slices.Contains(gitPatchers, subcommand):
		return patch || unknown
	}
	return slices.Contains(gitPrinters, subcommand)
}

// objectID also matches a name from git describe, of which git reads only the id.
var objectID = regexp.MustCompile(`^(.*-g)?[0-9a-fA-F]{4,}(\^\{(blob|object|tree)?\})?$`)

// mayNameBlob reports whether a revision may be a file's content, which no path then limits.
// An id with ~0 after it can only be a commit.
func mayNameBlob(w shellWord) bool {
	return !w.literal() || !strings.HasPrefix(w.text, "-") && strings.Contains(w.text, ":") || objectID.MatchString(w.text)
}

// shownFiles returns the files of "git show REV:FILE...", or none if it shows anything else.
func shownFiles(args []shellWord) []shellWord {
	var files []shellWord
	for _, arg := range args {
		_, file, named := strings.Cut(arg.text, ":")
		if !named || strings.HasPrefix(arg.text, "-") {
			return nil
		}
		arg.text = file
		files = append(files, arg)
	}
	return files
}

// hasOption reports whether a word begins with one of the options.
func hasOption(words []shellWord, options ...string) bool {
	return slices.ContainsFunc(words, func(w shellWord) bool {
		return slices.ContainsFunc(options, func(option string) bool { return strings.HasPrefix(w.text, option) })
	})
}

// runsGit reports whether one of a call's commands is git. Even a git command that only reads
// runs the helpers that the repository's settings name: filters, a diff program, a file monitor.
func runsGit(subjects []subject) bool {
	return slices.ContainsFunc(subjects, func(s subject) bool {
		command, ok := s.(shellCommand)
		return ok && command.name() == "git"
	})
}
