// Package cloud finds the credentials that AWS and Google Cloud give a process.
package cloud

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/reckon/reckon/agent/provider"
)

const renewalTimeout = 30 * time.Second

// AWS is Bedrock in one region. It must not be copied.
type AWS struct {
	Region string

	mutex sync.Mutex
	found aws.CredentialsProvider
}

// Credentials returns those of AWS's default chain, renewed if need be.
func (a *AWS) Credentials(ctx context.Context) (aws.CredentialsProvider, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	source := a.found
	if source == nil {
		loaded, err := config.LoadDefaultConfig(ctx, config.WithRegion(a.Region))
		if err != nil {
			return nil, failure("AWS", err, false)
		}
		source = loaded.Credentials
	}
	if _, err := source.Retrieve(ctx); err != nil {
		return nil, failure("AWS", err, a.found != nil)
	}
	a.found = source
	return source, nil
}

// Google is Vertex AI in one project and region. It must not be copied.
type Google struct {
	Project string
	Region  string

	mutex sync.Mutex
	found oauth2.TokenSource
}

// Token returns key if there is one, and otherwise an access token from Google's application
// default credentials.
func (g *Google) Token(ctx context.Context, key string) (string, error) {
	if key != "" {
		return key, nil
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	source := g.found
	if source == nil {
		// The source keeps its context, to renew the token with.
		renewing := context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{Timeout: renewalTimeout})
		loaded, err := google.FindDefaultCredentials(renewing, "https://www.googleapis.com/auth/cloud-platform")
		if err != nil {
			return "", failure("Google Cloud", err, false)
		}
		source = loaded.TokenSource
	}
	token, err := source.Token()
	if err != nil {
		return "", failure("Google Cloud", err, g.found != nil)
	}
	g.found = source
	return token.AccessToken, nil
}

// failure takes a failed renewal of credentials that have worked for an outage.
func failure(cloud string, err error, worked bool) *provider.Error {
	kind := provider.Auth
	if worked {
		kind = provider.Unavailable
	}
	return &provider.Error{Kind: kind, Message: fmt.Sprintf("no credentials for %s: %v", cloud, err)}
}
