package redact

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// A name is a secret's if one of its words ends like one, unless its last word says that the
	// value is about a secret and not the secret itself, as in AUTH_MODE or TOKEN_FILE.
	secretWord  = regexp.MustCompile(`(key|token|secret|passw(or)?d|passphrase|passcode|pwd|auth[nz]?|authorization|authentication|credential|cookie|signature)s?\d*$|^(pass|pw|pat|pin|dsn|jwt|sig|salt|bearer|creds?)$`)
	settingWord = regexp.MustCompile(`^(file|path|dir|url|uri|endpoint|host|port|mode|type|method|provider|scheme|name|user|username|email|header|prefix|scopes?|region|domain|format|algorithm|enabled|ttl|timeout|limit)$`)
	word        = regexp.MustCompile(`[A-Z]+[a-z\d]*|[a-z\d]+`)

	// assignment finds the parts of a query, a connection string or a JSON object.
	assignment = regexp.MustCompile(`([\w-]+)(?:=|"\s*:\s*")([^&;"\s]+(?: [^&;"\s=]+")?)`)
	// issued matches how well-known services begin their keys.
	issued       = regexp.MustCompile(`^(Bearer |Basic |sk[-_]|rk_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|hf_|eyJ|-----BEGIN )`)
	alphanumeric = regexp.MustCompile(`[A-Za-z\d]{12,}`)
	// scattered matches letters and digits that alternate as they do in no word or version.
	scattered = regexp.MustCompile(`\d[A-Za-z]+\d|[A-Za-z]\d+[A-Za-z]|\d{6}|([a-z][A-Z].*){5}`)
)

// Secrets returns what must be redacted of a variable or a header that may as well be an ordinary
// setting, such as NODE_ENV=production. Either the name or the value must look like a secret's.
func Secrets(name, value string) []string {
	var secrets []string
	if address, err := url.Parse(value); err == nil && address.User != nil {
		// A password that is also the user's name or the scheme is in every file about that service.
		password, has := address.User.Password()
		if has && password != address.User.Username() && password != address.Scheme {
			secrets = append(secrets, password)
		}
		if has {
			secrets = append(secrets, value)
		}
	}
	for _, part := range assignment.FindAllStringSubmatch(value, -1) {
		if namesSecret(part[1]) {
			secrets = append(secrets, withToken(strings.TrimSuffix(part[2], `"`))...)
		}
	}
	isPath := path.IsAbs(value) || strings.HasPrefix(value, "./") || strings.HasPrefix(value, "~/")
	switch {
	case isPath && (path.Ext(value) != "" || !namesSecret(name) || name == "PWD"):
	case namesSecret(name), issued.MatchString(value), looksRandom(value):
		secrets = append(secrets, withToken(value)...)
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < MinSecret })
}

// withToken returns a value and, if it is like "Bearer TOKEN", the token by itself.
func withToken(value string) []string {
	if words := strings.Fields(value); len(words) == 2 {
		return []string{value, words[1]}
	}
	return []string{value}
}

func namesSecret(name string) bool {
	words := word.FindAllString(name, -1)
	if len(words) == 0 || settingWord.MatchString(strings.ToLower(words[len(words)-1])) {
		return false
	}
	return slices.ContainsFunc(words, func(w string) bool { return secretWord.MatchString(strings.ToLower(w)) })
}

func looksRandom(value string) bool {
	return slices.ContainsFunc(alphanumeric.FindAllString(value, -1), scattered.MatchString)
}
