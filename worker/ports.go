package worker

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/reckon/reckon/internal/web/access"
)

// closedPorts lists the ports through which a command could reach Temporal, its UI, the store or the HTTP API.
func closedPorts(temporal client.Client, config Config, more []int) ([]int, error) {
	if !config.Commands.Network && !config.Commands.SetupNetwork {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	var server peer.Peer
	if _, err := temporal.WorkflowService().GetSystemInfo(ctx, &workflowservice.GetSystemInfoRequest{}, grpc.Peer(&server)); err != nil {
		return nil, fmt.Errorf("find Temporal's port, to close it to commands: %w", err)
	}
	ports := slices.Concat([]int{7233, 7243, 8233, access.DefaultPort}, config.ClosedPorts, more)
	for _, address := range []string{fmt.Sprint(server.Addr), config.Telemetry.Listen, config.HTTP.Listen} {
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
	return slices.Compact(ports), nil
}
