package policy

import (
	"regexp"
	"slices"
	"strings"
)

// alwaysReading holds the programs that have no option or operand which writes or runs anything.
var alwaysReading = strings.Fields(`
	basename cat cd cksum cmp comm cut df diff dirname du echo egrep exit expand false fgrep fold grep head
	id jq ls md5sum nl nproc od paste pwd readlink realpath rev seq sha1sum sha256sum sha512sum stat
	tac tail tr true uname wc which whoami`)

// readingOptions lists the options with which a program only reads. Lists of what is harmful
// would miss abbreviations, and whatever the next release adds.
type readingOptions struct {
	// letters may be grouped, and followed by digits. long options may be followed by =VALUE.
	letters, long string
}

func (o readingOptions) accept(args []string) bool {
	long := strings.Fields(o.long)
	return !slices.ContainsFunc(args, func(arg string) bool {
		if name, ok := strings.CutPrefix(arg, "--"); ok {
			name, _, _ = strings.Cut(name, "=")
			return name != "" && !slices.Contains(long, name)
		}
		group, ok := strings.CutPrefix(arg, "-")
		return ok && strings.Trim(group, o.letters+"0123456789,.:") != ""
	})
}

var (
	sometimesReading = map[string]readingOptions{
		"file": {"bihL", "brief mime mime-type"},
		"rg": {"ABCEFHILMNPSTUabcefghilmnopqstuvwx", `after-context before-context color column context count files
			files-with-matches fixed-strings glob heading hidden iglob ignore-case invert-match json line-number
			max-count max-depth multiline no-heading no-ignore only-matching regexp smart-case sort type word-regexp`},
		"sort": {"MVbdfghiknrstuz", "field-separator human-numeric-sort ignore-case key numeric-sort reverse stable unique"},
		"tree": {"FILPadfhips", "dirsfirst gitignore noreport prune"},
	}

	gitHistory = readingOptions{"ABCEFGHILMRSUabcdefhilmnopqrstuvwz", `abbrev abbrev-commit abbrev-ref after all author
		before branch cached color count date decorate diff-filter exclude-standard find-renames first-parent follow
		format graph grep ignore-all-space ignore-case ignored line-number max-count merges name-only name-status
		no-color no-ext-diff no-merges no-patch numstat oneline others patch porcelain pretty reverse short shortstat
		show-toplevel since staged stat summary tags unified until untracked-files verify word-diff`}
	gitReaders = strings.Fields("blame cat-file diff grep log ls-files ls-tree merge-base rev-list rev-parse shortlog show status")
	// gitListings are whole invocations of subcommands that write when given other arguments.
	gitListings = regexp.MustCompile(`^(--version|branch( (-a|-r|-v|-vv|--all|--list|--show-current))*|tag( -l| --list)?|` +
		`remote( -v)?|stash list|worktree list|reflog|config (--list|-l|--get [\w.]+))$`)

	findPrimaries = strings.Fields(`-H -L -P -a -and -depth -empty -executable -iname -ipath -iregex -ls -maxdepth -mindepth
		-mmin -mtime -name -newer -not -o -or -path -perm -print -print0 -printf -prune -quit -regex -size -type -user -xdev`)
	findNumber   = regexp.MustCompile(`^-\d+[a-zA-Z]?$`)
	testOperator = regexp.MustCompile(`^-([Ldefhnrswxz]|eq|ne|lt|le|gt|ge)$`)
	sedPrinting  = regexp.MustCompile(`^(\d+|\$|/[\w ^$.*-]+/)(,(\d+|\$|/[\w ^$.*-]+/))?p$`)
	printfFormat = regexp.MustCompile(`^([^%-]|%[sd%])([^%]|%[sd%])*$`)
)

// readsOnly judges the programs whose arguments decide whether they write.
func readsOnly(program string, args []string) bool {
	options := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	switch program {
	case "git":
		return gitReadsOnly(args)
	case "find":
		return !slices.ContainsFunc(options, func(o string) bool {
			return !slices.Contains(findPrimaries, o) && !findNumber.MatchString(o)
		})
	case "test", "[":
		return !slices.ContainsFunc(options, func(o string) bool { return !testOperator.MatchString(o) })
	case "sed":
		return len(options) == 1 && len(args) > 1 && args[0] == "-n" && sedPrinting.MatchString(args[1])
	case "uniq":
		// A second operand is where the output goes, so only the last argument may be one.
		flags := args[:max(len(args)-1, 0)]
		return readingOptions{letters: "cdiu"}.accept(args) && !slices.ContainsFunc(flags, func(arg string) bool {
			return len(arg) < 2 || arg[0] != '-' || arg == "--"
		})
	case "printf":
		return len(args) > 0 && printfFormat.MatchString(args[0])
	case "date":
		return !slices.ContainsFunc(args, func(arg string) bool { return arg != "-u" && !strings.HasPrefix(arg, "+") })
	case "command":
		return len(args) == 2 && args[0] == "-v"
	}
	known, ok := sometimesReading[program]
	return ok && known.accept(args)
}

func gitReadsOnly(args []string) bool {
	for len(args) > 0 && (args[0] == "--no-pager" || args[0] == "--no-optional-locks") {
		args = args[1:]
	}
	return gitListings.MatchString(strings.Join(args, " ")) ||
		len(args) > 0 && slices.Contains(gitReaders, args[0]) && gitHistory.accept(args[1:])
}
