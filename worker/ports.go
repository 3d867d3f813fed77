package worker

import (
	"net/url"
	"os"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"
)

// closedPorts lists the ports through which a command could reach Temporal, its UI or the store.
func closedPorts(config Config, more []int) []int {
	ports := append([]int{7233, 7243, 8233}, more...)
	for _, address := range []string{os.Getenv("TEMPORAL_ADDRESS"), config.Telemetry.Listen} {
		if port, err := strconv.Atoi((&url.URL{Host: address}).Port()); err == nil {
			ports = append(ports, port)
		}
	}
	if database, err := pgconn.ParseConfig(config.Store); err == nil {
		ports = append(ports, int(database.Port))
		for _, fallback := range database.Fallbacks {
			ports = append(ports, int(fallback.Port))
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}
