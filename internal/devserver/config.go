//go:build !slim

package devserver

import (
	"fmt"
	"time"

	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/primitives"

	"github.com/reckon/reckon/internal/devserver/instance"
	"github.com/reckon/reckon/internal/wire"
)

const (
	clusterName = "active"
	// internalPorts counts the services behind the frontend.
	internalPorts = 3
	unthrottled   = 10_000
)

// settings suit one user on one machine, where the stock rates would add 50 ms to every task.
var settings = dynamicconfig.StaticClient{
	dynamicconfig.TransferProcessorMaxPollRPS.Key():                  unthrottled,
	dynamicconfig.TimerProcessorMaxPollRPS.Key():                     unthrottled,
	dynamicconfig.VisibilityProcessorMaxPollRPS.Key():                unthrottled,
	dynamicconfig.FrontendMaxNamespaceVisibilityRPSPerInstance.Key(): unthrottled,
	dynamicconfig.FrontendMaxNamespaceRPSPerInstance.Key():           unthrottled,
	dynamicconfig.FrontendRPS.Key():                                  unthrottled,
	dynamicconfig.MatchingRPS.Key():                                  unthrottled,
	dynamicconfig.HistoryRPS.Key():                                   unthrottled,
	dynamicconfig.MatchingNumTaskqueueReadPartitions.Key():           1,
	dynamicconfig.MatchingNumTaskqueueWritePartitions.Key():          1,
	dynamicconfig.MatchingEnableFairness.Key():                       true,
	dynamicconfig.DefaultWorkflowTaskTimeout.Key():                   wire.TaskTimeout,
	dynamicconfig.TimerProcessorMaxTimeShift.Key():                   100 * time.Millisecond, // it allows for other machines' clocks
	dynamicconfig.TransferProcessorEnsureCloseBeforeDelete.Key():     false,                  // or an erasure waits half a minute
	dynamicconfig.EnableServerVersionCheck.Key():                     false,                  // it calls home
}

func servicePorts(info instance.Info) map[primitives.ServiceName]int {
	internal := info.Ports[len(info.Ports)-internalPorts:]
	return map[primitives.ServiceName]int{
		primitives.FrontendService: info.Port,
		primitives.HistoryService:  internal[0],
		primitives.MatchingService: internal[1],
		primitives.WorkerService:   internal[2],
	}
}

// staticHosts replaces gossip, which would need four more ports and be slow after a crash.
func staticHosts(info instance.Info) map[primitives.ServiceName]static.Hosts {
	hosts := map[primitives.ServiceName]static.Hosts{}
	for service, port := range servicePorts(info) {
		hosts[service] = static.SingleLocalHost(fmt.Sprintf("%s:%d", instance.Host, port))
	}
	return hosts
}

func serverConfig(database *config.SQL, info instance.Info) *config.Config {
	services := map[string]config.Service{}
	for service, port := range servicePorts(info) {
		services[string(service)] = config.Service{RPC: config.RPC{GRPCPort: port, BindOnIP: instance.Host}}
	}
	return &config.Config{
		// The services get twice MaxJoinDuration to start. The default, 15 s, is short on a busy machine.
		Global:   config.Global{Membership: config.Membership{BroadcastAddress: instance.Host, MaxJoinDuration: readyTimeout / 2}},
		Services: services,
		Persistence: config.Persistence{
			DefaultStore:     "sqlite",
			VisibilityStore:  "sqlite",
			NumHistoryShards: 1,
			DataStores:       map[string]config.DataStore{"sqlite": {SQL: database}},
		},
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10,
			MasterClusterName:        clusterName,
			CurrentClusterName:       clusterName,
			ClusterInformation: map[string]cluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: info.Address()},
			},
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		PublicClient:        config.PublicClient{HostPort: info.Address()},
	}
}
