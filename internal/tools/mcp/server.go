// Package mcp makes tools of the Model Context Protocol servers that the operator names.
package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/system/outbound"
	"github.com/reckon/reckon/internal/text/redact"
)

// Server is an entry of mcpServers. It has either a Command or a URL.
type Server struct {
	// Type is "stdio", "http" or "sse". Empty means stdio with a Command and http with a URL.
	Type string `json:"type,omitempty"`

	Command string   `json:"command,omitempty"`
	Args    []string `json:"args,omitempty"`
	// Env adds to the few harmless variables, such as PATH, that the command inherits.
	Env map[string]string `json:"env,omitempty"`
	// Dir is where the command runs. Empty means the worker's directory.
	Dir string `json:"cwd,omitempty"`
	// SecretEnv names the variable in which the command gets the secret from the worker's
	// credentials function. Empty means that it gets none.
	SecretEnv string `json:"secret_env,omitempty"`

	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	// OAuth has the worker get bearer tokens for the URL. Nil means that it gets none.
	OAuth *OAuth `json:"oauth,omitempty"`

	// Trusted lets the server's hints class its tools. Otherwise each is an effect.
	Trusted bool `json:"trusted,omitempty"`
	// Classes sets the class of tools, by the server's own names for them, whatever their hints.
	Classes map[string]agent.Class `json:"classes,omitempty"`
	// IdempotencyArgs names, for each such tool, the argument by which the server knows a call that
	// it has had before. That argument gets the call's key and is hidden from the model, and the
	// tool is idempotent unless Classes says otherwise.
	IdempotencyArgs map[string]string `json:"idempotency_args,omitempty"`
	// Probes names, for each such tool, the read that can settle a call whose answer was lost.
	Probes map[string]Probe `json:"probes,omitempty"`
	// Timeout limits one call. Zero means 10 minutes.
	Timeout agent.Duration `json:"timeout,omitempty"`
	// StartupTimeout limits connecting and listing the tools. Zero means 30 seconds.
	StartupTimeout agent.Duration `json:"startup_timeout,omitempty"`
	// Required makes a run that could have its tools fail if it is down. Otherwise only a run that
	// names one of them fails, and the others start with a warning.
	Required bool `json:"required,omitempty"`
	Disabled bool `json:"disabled,omitempty"`
}

// UnmarshalJSON also takes an entry as other clients write it, with a timeout in seconds and
// keys of their own. It refuses any other key.
func (s *Server) UnmarshalJSON(data []byte) error {
	type plain Server
	entry := struct {
		*plain
		Timeout       json.RawMessage `json:"timeout"`
		TransportType string          `json:"transportType"`
		AutoApprove   json.RawMessage `json:"autoApprove"`
		AlwaysAllow   json.RawMessage `json:"alwaysAllow"`
		Description   json.RawMessage `json:"description"`
	}{plain: (*plain)(s)}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&entry); err != nil {
		return err
	}
	s.Type = cmp.Or(s.Type, entry.TransportType)
	if entry.Timeout == nil {
		return nil
	}
	var seconds uint32
	if json.Unmarshal(entry.Timeout, &seconds) == nil {
		s.Timeout = agent.Duration(time.Duration(seconds) * time.Second)
		return nil
	}
	return json.Unmarshal(entry.Timeout, &s.Timeout)
}

func (s Server) check() error {
	for _, tool := range slices.Sorted(maps.Keys(s.Classes)) {
		if class := s.Classes[tool]; class != agent.ClassRead && class != agent.ClassIdempotent && class != agent.ClassEffect {
			return fmt.Errorf("classes.%s is %q: use read, idempotent or effect", tool, class)
		}
	}
	if err := s.checkRecovery(); err != nil {
		return err
	}
	if err := s.checkOAuth(); err != nil {
		return err
	}
	switch {
	case (s.Command == "") == (s.URL == ""):
		return errors.New("give either command or url")
	case s.Command != "" && (s.Type == "" || s.Type == "stdio"):
		return nil
	case s.URL != "" && slices.Contains([]string{"", "http", "streamable-http", "streamableHttp", "sse"}, s.Type):
		return outbound.Endpoint{URL: s.URL, Headers: s.Headers}.Check()
	}
	return fmt.Errorf("type %q does not fit: use stdio with a command, and http or sse with a url", s.Type)
}

func (s Server) classOf(tool *sdk.Tool) agent.Class {
	switch class, set := s.Classes[tool.Name]; {
	case set:
		return class
	case s.IdempotencyArgs[tool.Name] != "":
		return agent.ClassIdempotent
	case !s.Trusted || tool.Annotations == nil:
		return agent.ClassEffect
	case tool.Annotations.ReadOnlyHint:
		return agent.ClassRead
	case tool.Annotations.IdempotentHint:
		return agent.ClassIdempotent
	}
	return agent.ClassEffect
}

func (s Server) isStreamable() bool { return s.URL != "" && s.Type != "sse" }

func (s Server) callTimeout() time.Duration { return cmp.Or(time.Duration(s.Timeout), 10*time.Minute) }

func (s Server) startupTimeout() time.Duration {
	return cmp.Or(time.Duration(s.StartupTimeout), 30*time.Second)
}

// Secrets returns the values to redact: the servers' client secrets, and those of their variables
// and headers that are not ordinary settings.
func Secrets(servers map[string]Server) []string {
	var secrets []string
	for _, server := range servers {
		if server.OAuth != nil && server.OAuth.ClientSecret != "" {
			secrets = append(secrets, server.OAuth.ClientSecret)
		}
		for _, settings := range []map[string]string{server.Env, server.Headers} {
			for name, value := range settings {
				secrets = append(secrets, redact.Secrets(name, value)...)
			}
		}
	}
	slices.Sort(secrets)
	return slices.Compact(secrets)
}
