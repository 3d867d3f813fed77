package gitrepo

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
)

// Config says which repositories runs may work on, and as whom.
type Config struct {
	// Allow lists https, http or file URL prefixes, matched by whole path components.
	// Empty allows no repository.
	Allow []string `json:"allow,omitzero"`
	// TokenEnv names the environment variable that holds "token" or "user:token".
	// Empty means no credential.
	TokenEnv string `json:"token_env,omitempty"`
	// AuthorName is the author of pushed commits. Empty means "reckon".
	AuthorName string `json:"author_name,omitempty"`
	// AuthorEmail is the author's address. Empty means "reckon@localhost".
	AuthorEmail string `json:"author_email,omitempty"`
}

const maxRefBytes = 255

var (
	commitID = regexp.MustCompile(`^[0-9a-f]{40}$`)
	// illegalRef is what git-check-ref-format forbids, and what would read as an option or a
	// forced refspec.
	illegalRef = regexp.MustCompile(`^[-+/.]|[/.]$|^@$|\.\.|//|/\.|@\{|\.lock(/|$)|[\p{Cc}\p{Cf} ~^:?*\[\\]`)
	// unclearPath is what a server might resolve to another path than the one compared here.
	unclearPath = regexp.MustCompile(`(^|/)\.\.?(/|$)|[\p{Cc}\\%;]`)
)

// Check returns an error unless cfg allows the repository and its ref and branch are legal.
func Check(cfg Config, git agent.Git) error {
	if err := checkURL(cfg, git.URL); err != nil {
		return err
	}
	if git.Ref != "" {
		if err := checkRef(git.Ref); err != nil {
			return err
		}
	}
	if git.Push != "" {
		return checkBranch(git.Push)
	}
	return nil
}

func checkURL(cfg Config, raw string) error {
	have, err := components(raw)
	if err != nil {
		return fmt.Errorf("the git URL %w", err)
	}
	allowed := false
	for i, prefix := range cfg.Allow {
		want, err := components(prefix)
		if err != nil {
			return fmt.Errorf("git.allow[%d] %w", i, err)
		}
		allowed = allowed || len(have) >= len(want) && slices.Equal(have[:len(want)], want)
	}
	if !allowed {
		return fmt.Errorf("the git URL %.200q is not under a prefix in the worker's git.allow", raw)
	}
	return nil
}

// components returns a URL's origin and then its path's elements, normalized. Its errors never
// quote the URL, which may hold a credential.
func components(raw string) ([]string, error) {
	u, err := url.Parse(raw)
	switch {
	case err != nil || !slices.Contains([]string{"https", "http", "file"}, u.Scheme) || !strings.HasPrefix(raw, u.Scheme+"://"):
		return nil, errors.New("must be a valid URL that starts with https://, http:// or file://")
	case u.User != nil:
		return nil, errors.New("must not hold credentials: set the worker's git.token_env instead")
	case (u.Scheme == "file") != (u.Host == ""):
		return nil, errors.New("must have a host if it is http or https, and none if it is a file")
	case strings.ContainsAny(raw, "?#"):
		return nil, errors.New("must not have a query or a fragment")
	case unclearPath.MatchString(u.Path) || strings.Contains(strings.ToLower(raw), "%2f"):
		return nil, errors.New("must have a plain path, without dot segments or escaped separators")
	}
	host := strings.ToLower(u.Host)
	if u.Scheme == "https" {
		host = strings.TrimSuffix(host, ":443")
	} else {
		host = strings.TrimSuffix(host, ":80")
	}
	path := strings.TrimSuffix(strings.TrimRight(u.Path, "/"), ".git")
	elements := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	return append([]string{u.Scheme + "://" + host}, elements...), nil
}

func checkRef(ref string) error {
	if ref == "" || len(ref) > maxRefBytes || illegalRef.MatchString(ref) {
		return fmt.Errorf("%.80q is not a legal git ref of at most %d bytes", ref, maxRefBytes)
	}
	return nil
}

func checkBranch(branch string) error {
	if branch == "HEAD" || strings.HasPrefix(branch, "refs/") {
		return fmt.Errorf("cannot push to %.80q: give a branch's short name, such as fix/typo", branch)
	}
	return checkRef(branch)
}

func checkCommit(id string) error {
	if !commitID.MatchString(id) {
		return fmt.Errorf("%.80q is not a full commit id", id)
	}
	return nil
}
