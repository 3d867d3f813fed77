package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/reckon/reckon/internal/text"
)

// signIn is what is stored of a person's sign-in: the tokens, and what it takes to refresh them.
type signIn struct {
	ClientID string `json:"client_id"`
	// ClientSecret is only that of a client which the sign-in registered.
	ClientSecret string           `json:"client_secret,omitempty"`
	TokenURL     string           `json:"token_url"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style,omitempty"`
	Resource     string           `json:"resource,omitempty"`
	Token        *oauth2.Token    `json:"token"`
}

// storedGrant gets tokens from a sign-in's file. It reads that at each use, so a running worker
// follows a new sign-in, a sign-out, and another process's refresh.
type storedGrant struct {
	name   string
	server Server
	dir    string
}

// path depends on the address, so that a token never goes to a server that only took over the name.
func (g storedGrant) path() string {
	return filepath.Join(g.dir, text.Digest(g.name + "\n" + g.server.URL)[:32]+".json")
}

func (g storedGrant) token(ctx context.Context) (string, error) {
	stored, err := g.load()
	if err != nil {
		return "", err
	}
	if stored.Token.Valid() {
		return stored.Token.AccessToken, nil
	}
	return g.replace(ctx, stored.Token.AccessToken, nil)
}

func (g storedGrant) replace(ctx context.Context, refused string, _ http.Header) (string, error) {
	// A refresh token may be good for one use, and a second use may revoke the whole sign-in.
	lock, err := g.lock(ctx)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	stored, err := g.load()
	switch {
	case err != nil:
		return "", err
	case stored.Token.AccessToken != refused && stored.Token.Valid():
		return stored.Token.AccessToken, nil
	case stored.Token.RefreshToken == "":
		return "", g.needsLogin("the sign-in has expired")
	}
	// The refresh of oauth2.Config cannot name a resource. This one makes any request for a token.
	client := clientcredentials.Config{
		ClientID:       stored.ClientID,
		ClientSecret:   stored.ClientSecret,
		TokenURL:       stored.TokenURL,
		AuthStyle:      stored.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {stored.Token.RefreshToken}},
	}
	if stored.Resource != "" {
		client.EndpointParams.Set("resource", stored.Resource)
	}
	if stored.ClientID == g.server.OAuth.ClientID {
		client.ClientSecret = g.server.OAuth.ClientSecret
	}
	// To give up half way would lose the new refresh token, with the old one spent.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, oauthClient())
	stored.Token, err = client.Token(ctx)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && (refusal.ErrorCode == "invalid_grant" || refusal.ErrorCode == "invalid_client") {
		return "", g.needsLogin("the sign-in has expired or been revoked")
	}
	if err != nil {
		return "", fmt.Errorf("cannot refresh the sign-in: %w", err)
	}
	if err := g.save(stored); err != nil {
		return "", fmt.Errorf("cannot store the refreshed sign-in: %w", err)
	}
	return stored.Token.AccessToken, nil
}

func (g storedGrant) needsLogin(reason string) error {
	return fmt.Errorf("%s; on the worker's host, run: reckon mcp login %s", reason, g.name)
}

func (g storedGrant) lock(ctx context.Context) (*flock.Flock, error) {
	if err := os.MkdirAll(g.dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(g.path() + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, fmt.Errorf("cannot lock the sign-in: %w", err)
	}
	return lock, nil
}

func (g storedGrant) load() (signIn, error) {
	content, err := os.ReadFile(g.path())
	if errors.Is(err, fs.ErrNotExist) {
		return signIn{}, g.needsLogin("nobody has signed in")
	}
	if err != nil {
		return signIn{}, err
	}
	var stored signIn
	if json.Unmarshal(content, &stored) != nil || stored.Token == nil {
		return signIn{}, g.needsLogin("the stored sign-in is damaged")
	}
	return stored, nil
}

// save replaces the file whole, since readers take no lock. The caller holds it.
func (g storedGrant) save(stored signIn) error {
	staged, err := os.OpenFile(g.path()+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = staged.Write(encode(stored))
	if err := errors.Join(err, staged.Sync(), staged.Close()); err != nil {
		return err
	}
	return os.Rename(staged.Name(), g.path())
}
