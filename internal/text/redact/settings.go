package redact

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// A name is a secret's if one of its words ends like one, unless its last word says that the
	// value is about a secret and not the secret itself, as in AUTH_MODE or TOKEN_FILE.
	secretWord  = regexp.MustCompile(`(key|token|secret|pass|passw(or)?d|passphrase|passcode|pwd|auth[nz]?|authorization|authentication|credential|cookie|signature)s?\d*$|^(pw|pat|pin|dsn|jwt|sig|salt|bearer|creds?)$`)
	settingWord = regexp.MustCompile(`^(file|path|dir|url|uri|endpoint|host|port|mode|type|method|provider|scheme|name|user|username|email|header|prefix|scopes?|region|domain|format|algorithm|enabled|ttl|timeout|limit)$`)
	word        = regexp.MustCompile(`[A-Z]+[a-z\d]*|[a-z\d]+`)

	// lookalike matches the words that end like a secret's by chance.
	lookalike = regexp.MustCompile(`^(by|com|sur|over|multi)pass$`)
	// mayBeSetting matches the names that can be either, with their words joined by _. SECRET_DB
	// may say which database holds the secrets, or be the secret for one, so the value decides.
	mayBeSetting = regexp.MustCompile(`_(db|database|env|environment|strategy|backend|source|store|table)$|(^|_)(sort|partition|primary|foreign|order|group|range)_keys?$`)
	passwordWord = regexp.MustCompile(`pass|pw`)
	plainWords   = regexp.MustCompile(`^[a-z]+([_-][a-z]+)*$`)

	// login finds [SCHEME://]USER:PASSWORD@ in an address. Drivers take many that are no valid URL.
	login = regexp.MustCompile(`(?:(?:[\w+.-]+:)*([\w+.-]+)://|^)([^\s:/@]*):([^\s@]+(?:@[^\s@/,?]*)*)@`)
	// notPassword matches what follows the colon of a scheme or of a port.
	notPassword = regexp.MustCompile(`^([\w:+.-]+:)?//|^\d+/`)

	// assignment finds the names in a query, a connection string or a JSON object, and assigned
	// reads the value that follows one.
	assignment = regexp.MustCompile(`([\w-]+)(?:\s*=\s*|"\s*:\s*)`)
	assigned   = regexp.MustCompile(`^(?:'((?:\\.|[^'\\])*)'|"((?:\\.|[^"\\])*)"|([^&;"\s]+))`)
	// issued matches how well-known services begin their keys.
	issued       = regexp.MustCompile(`^(Bearer |Basic |sk[-_]|rk_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|hf_|eyJ|-----BEGIN )`)
	alphanumeric = regexp.MustCompile(`[A-Za-z\d]{12,}`)
	// scattered matches letters and digits that alternate as they do in no word or version.
	scattered = regexp.MustCompile(`\d[A-Za-z]+\d|[A-Za-z]\d+[A-Za-z]|\d{6}|([a-z][A-Z].*){5}`)
)

// Secrets returns what must be redacted of a variable or a header that may as well be an ordinary
// setting, such as NODE_ENV=production. Either the name or the value must look like a secret's.
func Secrets(name, value string) []string {
	secrets := append(loginSecrets(value), assignedSecrets(value)...)
	isPath := path.IsAbs(value) || strings.HasPrefix(value, "./") || strings.HasPrefix(value, "~/")
	switch {
	case isPath && (path.Ext(value) != "" || !namesSecret(name, value) || name == "PWD"):
	case namesSecret(name, value), issued.MatchString(value), looksRandom(value):
		secrets = append(secrets, withToken(value)...)
	}
	slices.Sort(secrets)
	return slices.DeleteFunc(slices.Compact(secrets), func(secret string) bool { return len(secret) < MinSecret })
}

// loginSecrets returns the passwords in an address, as written and decoded, and then the address.
func loginSecrets(value string) []string {
	var secrets []string
	add := func(scheme, user, password string) {
		// A password that is also the user's name or the scheme is in every file about that service.
		if password != user && password != scheme {
			secrets = append(secrets, password)
		}
		secrets = append(secrets, value)
	}
	if address, err := url.Parse(value); err == nil {
		if password, has := address.User.Password(); has {
			add(address.Scheme, address.User.Username(), password)
		}
	}
	for _, found := range login.FindAllStringSubmatch(value, -1) {
		scheme := found[1]
		user := found[2]
		password := found[3]
		if user == "mailto" || notPassword.MatchString(password) {
			continue
		}
		add(scheme, user, password)
		if decoded, err := url.PathUnescape(password); err == nil {
			add(scheme, user, decoded)
		}
	}
	return secrets
}

// assignedSecrets returns the parts of a value that have a secret's name.
func assignedSecrets(value string) []string {
	var secrets []string
	for _, at := range assignment.FindAllStringSubmatchIndex(value, -1) {
		name := value[at[2]:at[3]]
		rest := value[at[1]:]
		found := assigned.FindStringSubmatch(rest)
		if found == nil {
			continue
		}
		part := cmp.Or(found[1:]...)
		if !namesSecret(name, part) {
			continue
		}
		secrets = append(secrets, withToken(part)...)
		// Where semicolons divide the parts, one can hold spaces without quotes.
		if unquoted := found[3]; unquoted != "" && strings.Contains(value, ";") {
			whole, _, _ := strings.Cut(rest, ";")
			secrets = append(secrets, strings.TrimSpace(whole))
		}
	}
	return secrets
}

// withToken returns a value and, if it is like "Bearer TOKEN", the token by itself.
func withToken(value string) []string {
	if words := strings.Fields(value); len(words) == 2 {
		return []string{value, words[1]}
	}
	return []string{value}
}

// namesSecret reports whether a name says that its value is a secret.
func namesSecret(name, value string) bool {
	joined := strings.ToLower(strings.Join(word.FindAllString(name, -1), "_"))
	words := strings.Split(joined, "_")
	if settingWord.MatchString(words[len(words)-1]) {
		return false
	}
	if mayBeSetting.MatchString(joined) && !passwordWord.MatchString(joined) && plainWords.MatchString(value) {
		return false
	}
	return slices.ContainsFunc(words, func(w string) bool { return secretWord.MatchString(w) && !lookalike.MatchString(w) })
}

func looksRandom(value string) bool {
	return slices.ContainsFunc(alphanumeric.FindAllString(value, -1), scattered.MatchString)
}
