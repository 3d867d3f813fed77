package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/reckon/reckon/internal/devserver"
)

// version is the module's, as the Go toolchain recorded it.
func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:         "version",
		Short:       "Print the version",
		Args:        cobra.NoArgs,
		Annotations: map[string]string{standalone: "yes"},
		RunE: func(*cobra.Command, []string) error {
			v := struct {
				Version  string `json:"version"`
				Build    string `json:"build"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{version(), "full", runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			if devserver.Available() != nil {
				v.Build = "slim"
			}
			if a.json {
				return a.printJSON(v)
			}
			a.printf("reckon %s (%s build, %s, %s)\n", v.Version, v.Build, v.Go, v.Platform)
			return nil
		},
	}
}
