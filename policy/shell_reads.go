package policy

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Listing is what lies in a workspace when a command is judged. It shows what a command would
// come upon through a glob, a link or a directory.
type Listing struct {
	// Withheld lists the files, directories and links that lead to text which may not be read.
	Withheld []string
	// Readable holds the other regular files.
	Readable map[string]bool
}

var (
	// printingPrograms show the text of the files that they are given.
	printingPrograms = strings.Fields(`< awk base32 base64 cat cmp column comm cut diff egrep expand fgrep fmt fold grep
		head hexdump jq less more nl od paste pr rev rg sed sort strings tac tail uniq xxd yq`)
	// grepSwitches are common long options of grep that never take the next word as their value.
	grepSwitches = strings.Fields(`--color --colour --count --extended-regexp --files-with-matches --fixed-strings
		--ignore-case --invert-match --line-number --only-matching --recursive --word-regexp`)

	// longFile is an option such as --file=FILE, --files0-from=FILE or diff's --to-file=FILE, or
	// an abbreviation of one.
	longFile = regexp.MustCompile(`^--(?:f|fi[\w-]*|fr[\w-]*|to[\w-]*|[\w-]+-file)=(.+)$`)
	// shortFile is the option -fFILE, which holds a search's expressions.
	shortFile = regexp.MustCompile(`^-[A-Za-z]*?f(.+)$`)
	// ownDirectory is a plain path below the session's home or temporary directory.
	ownDirectory = regexp.MustCompile(`^\$(HOME|TMPDIR|\{HOME\}|\{TMPDIR\})(/[\w.*-]+)+$`)
)

// NeedsListing reports whether a call's Listing can change how it is judged. Most commands read
// no file in a way that rules can see, and need not wait for a walk of the workspace.
func NeedsListing(call Call) bool {
	if call.Tool != shellTool || call.Scripted {
		return false
	}
	subjects, _ := shellSubjects(call) // a script that is refused has none
	return slices.ContainsFunc(subjects, func(s subject) bool {
		command, ok := s.(shellCommand)
		return ok && command.simplified().needsListing()
	})
}

func (c shellCommand) needsListing() bool {
	if c.name() == "git" {
		return c.asGit().showsText()
	}
	if !c.readsFiles() {
		return false
	}
	r := c.reach()
	return r.anywhere || len(r.names) > 0
}

// readDenial returns why a command would show a file that a rule keeps from being read, or "".
// It knows the programs that are listed here, and git. What any other reads is out of sight.
func (c shellCommand) readDenial(denies pathRules, listing Listing) string {
	if len(denies) == 0 {
		return ""
	}
	c = c.simplified()
	if r, named := c.namesFile(denies); named {
		return fmt.Sprintf("the rule %s denies reading a file that the command names", r.written)
	}
	if c.name() == "git" && c.gitMayShowAny(listing) {
		return fmt.Sprintf("the rule %s denies reading some files, and this git command could show them; list what has "+
			"changed with --stat, and then name single files, as in git diff -- FILE or git show REV:FILE", denies[0].rule.written)
	}
	if c.readsFiles() && slices.ContainsFunc(listing.Withheld, c.reach().includes) {
		return "the command could come upon a file that a rule denies reading; " +
			"name each file in full, or use the grep tool, which passes over such files"
	}
	return ""
}

// readsFiles reports whether the program prints or copies files. It counts wc and du when they
// take a list of names, which their errors quote.
func (c shellCommand) readsFiles() bool {
	takesList := (c.name() == "wc" || c.name() == "du") && hasOption(c.args(), "--f")
	return takesList || slices.Contains(printingPrograms, c.name()) || slices.Contains(copyingPrograms, c.name())
}

// namesFile returns a rule that catches one of the files that the command reads.
func (c shellCommand) namesFile(rules pathRules) (rule, bool) {
	if !c.readsFiles() {
		return rule{}, false
	}
	for _, file := range c.files() {
		for _, name := range []string{file.text, strings.TrimPrefix(file.text, "if=")} {
			if r, caught := rules.catch(path.Clean(name)); caught {
				return r, true
			}
		}
	}
	return rule{}, false
}

// files returns the words that may name a file which the command reads.
func (c shellCommand) files() []shellWord {
	files := c.operands()
	if i := slices.IndexFunc(c.args(), func(w shellWord) bool { return w.text == "--" }); i >= 0 {
		files = append(shellCommand{words: c.words[:i+1]}.operands(), c.args()[i+1:]...)
	}
	switch {
	case len(files) == 0:
	case slices.Contains(searchingPrograms, c.name()) && !c.hasExpressionOption():
		files = files[1:]
	case c.name() == "cp":
		files = c.withoutDestination(files)
	}
	for _, arg := range c.args() {
		attached := longFile.FindStringSubmatch(arg.text)
		if attached == nil && slices.Contains(searchingPrograms, c.name()) {
			attached = shortFile.FindStringSubmatch(arg.text)
		}
		if attached != nil {
			arg.text = attached[1]
			files = append(files, arg)
		}
	}
	return files
}

// hasExpressionOption reports whether a search may have been given its expression, or a file
// with it, in an option. Its first operand can then be a file.
func (c shellCommand) hasExpressionOption() bool {
	return hasShortOption(c.args(), "ef") || slices.ContainsFunc(c.args(), func(w shellWord) bool {
		option, _, _ := strings.Cut(w.text, "=")
		return len(option) > 3 && (strings.HasPrefix("--regexp", option) || strings.HasPrefix("--file", option) || option == "--from-file")
	})
}

// reach is where a command reads.
type reach struct {
	// anywhere is set if that is known only once the command runs.
	anywhere bool
	// names are paths or globs in lower case, each split at its slashes.
	names [][]string
	// recursive means that a directory's files are read too.
	recursive bool
	// adrift means that it is not known where the names start from.
	adrift bool
	// above means that a name may be the workspace itself, or a directory that holds it.
	above bool
}

func (c shellCommand) reach() reach {
	files := c.sources()
	r := reach{recursive: c.name() == "diff" || c.name() == "git" || c.searchesTree() || c.copiesTree()}
	if c.searchesTree() && c.mayLackPath() {
		files = append(files, shellWord{text: "."})
	}
	// jq's program can name files too.
	imports := c.name() == "jq" && slices.ContainsFunc(c.args(), func(w shellWord) bool {
		return strings.Contains(w.text, `import "`) || strings.Contains(w.text, `include "`)
	})
	directories := c.script.directories
	if imports || c.copiesUnnamedFiles() || len(files) > 0 && len(directories) > maxDirectories {
		return reach{anywhere: true}
	}
	if len(files) > 0 && len(directories) > 0 {
		r.adrift = true
		files = append(files, directories...)
	}
	for _, file := range files {
		parts := strings.Split(strings.ToLower(file.text), "/")
		leaves := file.expands || parts[0] == "" || strings.HasPrefix(parts[0], "~") || slices.Contains(parts, "..")
		r.anywhere = r.anywhere || file.expands && !ownDirectory.MatchString(file.text) || file.globs && strings.ContainsAny(file.text, "[{")
		r.adrift = r.adrift || leaves
		// mv brings files in from elsewhere all the time, and has no reason to move the workspace.
		r.above = r.above || leaves && c.name() != "mv"
		r.names = append(r.names, slices.DeleteFunc(parts, func(part string) bool { return part == "" || part == "." }))
	}
	return r
}

// includes reports whether the command may read a file, or something below it.
func (r reach) includes(file string) bool {
	if r.anywhere || r.above && r.recursive {
		return true
	}
	parts := strings.Split(strings.ToLower(file), "/")
	return slices.ContainsFunc(r.names, func(name []string) bool {
		if r.adrift {
			passesThrough := slices.ContainsFunc(name, func(glob string) bool { return shellGlobMatch(glob, parts[len(parts)-1]) })
			return passesThrough || r.recursive && mayEndAbove(name, parts)
		}
		shared := min(len(name), len(parts))
		return slices.EqualFunc(name[:shared], parts[:shared], shellGlobMatch) && (r.recursive || len(name) >= len(parts))
	})
}

// mayEndAbove reports whether a name with an unknown start may be a directory above a file.
func mayEndAbove(name, file []string) bool {
	return len(name) == 0 || slices.ContainsFunc(file, func(part string) bool { return shellGlobMatch(name[len(name)-1], part) })
}

// shellGlobMatch matches one name in a path. A shell's wildcard does not match a leading dot.
func shellGlobMatch(glob, name string) bool {
	matched, _ := path.Match(glob, name)
	return glob == name || matched && (strings.HasPrefix(glob, ".") || !strings.HasPrefix(name, "."))
}

func (c shellCommand) searchesTree() bool {
	switch c.name() {
	case "rg":
		return true
	case "grep", "egrep", "fgrep":
		// A long option may be abbreviated: --recursive, --dereference-recursive, --directories.
		return hasShortOption(c.args(), "rRd") || slices.ContainsFunc(c.args(), func(w shellWord) bool {
			return strings.HasPrefix(w.text, "--rec") || strings.HasPrefix(w.text, "--d")
		})
	}
	return false
}

// mayLackPath reports whether a search's operands could all be its expression and the values of
// its options. It then searches the current directory.
func (c shellCommand) mayLackPath() bool {
	valued := "ABCDdefm"
	if c.name() == "rg" {
		valued += "EMTgjrt"
	}
	taken := 1
	for _, arg := range c.args() {
		if c.name() != "rg" && slices.Contains(grepSwitches, arg.text) {
			continue
		}
		long := strings.HasPrefix(arg.text, "--") && arg.text != "--"
		short := !long && strings.HasPrefix(arg.text, "-")
		if long && !strings.Contains(arg.text, "=") || short && strings.ContainsAny(arg.text[len(arg.text)-1:], valued) {
			taken++
		}
	}
	return len(c.operands()) <= taken
}
