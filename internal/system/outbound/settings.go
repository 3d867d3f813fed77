package outbound

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
)

var (
	proxyVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"}
	// certificateVariables name the authorities to trust, which a proxy that opens TLS needs.
	certificateVariables = []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"}
)

// Variables names the settings by which programs reach the network from this host. Whatever the worker starts
// with the network must inherit them.
func Variables() []string { return slices.Concat(proxyVariables, certificateVariables) }

// Settings returns those that are set.
func Settings() map[string]string {
	settings := map[string]string{}
	for _, name := range Variables() {
		if value, set := os.LookupEnv(name); set {
			settings[name] = value
		}
	}
	return settings
}

// Certificates returns the files and directories that they name.
func Certificates() []string {
	var paths []string
	for _, name := range certificateVariables {
		paths = append(paths, filepath.SplitList(os.Getenv(name))...)
	}
	return paths
}

// ProxyPasswords returns the secrets among them.
func ProxyPasswords() []string {
	var passwords []string
	for _, name := range proxyVariables {
		if proxy, err := url.Parse(os.Getenv(name)); err == nil {
			password, _ := proxy.User.Password()
			passwords = append(passwords, password)
		}
	}
	return passwords
}
