package policy

import (
	"path"
	"slices"
	"strings"
)

var (
	credentialDirs = []string{".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".password-store"}
	// credentialNames are patterns for [path.Match].
	credentialNames = []string{
		".env", ".env.*", "*.env", ".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf",
		".git-credentials", ".htpasswd", ".vault-token", "credentials.json", "credentials.toml",
		"*_credentials.json", "secrets.json", "secrets.yaml", "secrets.yml", "secrets.toml", "*.tfstate",
		"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore",
	}
	credentialPaths = []string{"/.config/gcloud/", "/.config/gh/", "/etc/shadow/"}
	// publicEndings mark the templates and public halves that sit beside real credentials.
	publicEndings = []string{".example", ".sample", ".template", ".dist", ".pub"}
)

// IsCredential reports whether a slash-separated path names a file that usually holds
// secrets, or a directory of them. It judges by the name alone, in any letter case.
func IsCredential(file string) bool {
	file = strings.ToLower(path.Clean("/" + file))
	if slices.Contains(publicEndings, path.Ext(file)) {
		return false
	}
	for part := range strings.SplitSeq(file, "/") {
		if slices.Contains(credentialDirs, part) {
			return true
		}
	}
	return slices.ContainsFunc(credentialPaths, func(known string) bool {
		return strings.Contains(file+"/", known)
	}) || slices.ContainsFunc(credentialNames, func(pattern string) bool {
		matched, _ := path.Match(pattern, path.Base(file))
		return matched
	})
}
