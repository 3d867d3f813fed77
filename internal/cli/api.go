package cli

import (
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/reckon/reckon/client"
)

func onTemporal(command *cobra.Command) *cobra.Command {
	if command.Annotations == nil {
		command.Annotations = map[string]string{}
	}
	command.Annotations[needsTemporal] = "yes"
	return command
}

// chooseAPI leaves a.url set if the command is to use it. An address on the command line outweighs $RECKON_URL.
func (a *app) chooseAPI(command *cobra.Command) error {
	given := a.url != ""
	if given && a.address != "" {
		return usagef("give --url or --address, and not both")
	}
	if !given && a.address == "" {
		a.url = os.Getenv("RECKON_URL")
	}
	if a.url == "" {
		return nil
	}
	if command.Annotations[needsTemporal] == "" {
		if parsed, err := url.Parse(a.url); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
			return usagef("the API's URL is %q, and must begin with http:// or https://", a.url)
		}
		return nil
	}
	// With no address, it would act on the data directory's own server, which is not the one that was meant.
	options, _ := envconfig.LoadDefaultClientOptions() // connect reports bad settings
	startsOwn := command.GroupID == groupStart
	if given || options.HostPort == "" && !startsOwn {
		return usagef("the HTTP API does not offer %s; give Temporal's --address in place of a URL", command.CommandPath())
	}
	a.url = ""
	return nil
}

// connectToAPI stands in for a connection to Temporal. Nothing is sent yet.
func (a *app) connectToAPI() *connection {
	token := strings.TrimSpace(os.Getenv("RECKON_TOKEN"))
	return &connection{address: a.url, api: client.New(nil, client.WithURL(a.url, token))}
}
