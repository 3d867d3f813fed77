package agent

// Credential names a secret that a worker is about to use.
type Credential struct {
	Scope Scope
	Kind  CredentialKind
	// Name is the model profile, the repository's URL or the MCP server.
	Name string
}

// CredentialKind says what a secret is for.
type CredentialKind string

// The kinds of credential. One for git is "token" or "user:token".
const (
	CredentialModel CredentialKind = "model"
	CredentialGit   CredentialKind = "git"
	CredentialMCP   CredentialKind = "mcp"
)
