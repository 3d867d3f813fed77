package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/tools/mcp"
)

// guardedServer is an MCP server that is its own authorization server, and signs anybody in.
func guardedServer(t *testing.T) mcp.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "notes"}, nil)
	next := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/authorize":
			http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=granted&state="+r.FormValue("state"), http.StatusFound)
		case r.URL.Path == "/token":
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"access_token":"the-access-token","token_type":"Bearer"}`)
		case r.Header.Get("Authorization") == "Bearer the-access-token":
			next.ServeHTTP(w, r)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(web.Close)
	return mcp.Server{URL: web.URL + "/mcp", OAuth: &mcp.OAuth{ClientID: "reckon"}}
}

// browser opens the address in what is written to it.
type browser struct{}

func (browser) Write(shown []byte) (int, error) {
	response, err := http.Get(regexp.MustCompile(`http://\S+`).FindString(string(shown)))
	if err != nil {
		return 0, err
	}
	return len(shown), response.Body.Close()
}

func TestWorkerFollowsASignInAndASignOut(t *testing.T) {
	servers := map[string]mcp.Server{"notes": guardedServer(t)}
	w := coretest.NewWorker(t, nil, engine.Options{Config: config.Config{MCPServers: servers}})
	var printed strings.Builder
	a := localApp(t, w.Options.Config.DataDir)
	a.config.MCPServers = servers
	a.stdout = &printed
	a.stderr = browser{}
	isSignedInAfter := func(verb string) bool {
		command := a.mcpCommand()
		command.SetArgs([]string{verb, "notes"})
		w.Check(command.ExecuteContext(t.Context()))
		listing, err := w.Engine.Admin.Doctor.Catalog.Served(t.Context(), agent.Scope{}, mcp.Need{})
		w.Check(err)
		return len(listing.Missing) == 0
	}
	expect.Equal(t, "signed in after login", isSignedInAfter("login"), true)
	expect.Equal(t, "signed in after logout", isSignedInAfter("logout"), false)
	expect.Equal(t, "the output", printed.String(), "signed in to notes\nsigned out of notes\n")
}
