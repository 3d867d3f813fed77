package production

import (
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

const apiKey = "a-made-up-key"

// passThrough is a codec for a proxy, which reads no message.
type passThrough struct{}

func (passThrough) Name() string                  { return "proto" }
func (passThrough) Marshal(v any) ([]byte, error) { return *v.(*[]byte), nil }
func (passThrough) Unmarshal(data []byte, v any) error {
	*v.(*[]byte) = slices.Clone(data)
	return nil
}

// likeCloud puts a server behind TLS and a namespace's API key, which allows only the workflow service.
// It returns its address, and the file of the certificate to trust.
func likeCloud(t *testing.T, server *rig.Server) (address, authority string) {
	// The standard library's certificate for tests is good for loopback.
	donor := httptest.NewTLSServer(http.NotFoundHandler())
	donor.Close()
	authority = filepath.Join(t.TempDir(), "ca.pem")
	rig.WriteFile(t, authority, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	behind, err := grpc.NewClient(server.Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	expect.NoError(t, err)
	t.Cleanup(func() { _ = behind.Close() })

	forward := func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		headers, _ := metadata.FromIncomingContext(stream.Context())
		if !slices.Contains(headers.Get("authorization"), "Bearer "+apiKey) {
			return status.Error(codes.Unauthenticated, "Request unauthorized.")
		}
		if !strings.Contains(method, ".WorkflowService/") {
			return status.Error(codes.PermissionDenied, "Request unauthorized.")
		}
		var request, reply []byte
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
		if err := behind.Invoke(metadata.NewOutgoingContext(stream.Context(), headers), method, &request, &reply, grpc.ForceCodec(passThrough{})); err != nil {
			return err
		}
		return stream.SendMsg(&reply)
	}
	proxy := grpc.NewServer(
		grpc.Creds(credentials.NewServerTLSFromCert(&donor.TLS.Certificates[0])),
		grpc.ForceServerCodec(passThrough{}),
		grpc.UnknownServiceHandler(forward))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	go func() { _ = proxy.Serve(listener) }()
	t.Cleanup(proxy.Stop)
	return listener.Addr().String(), authority
}

func TestWorkerAndCommandsNeedOnlyANamespacesKeyOverTLS(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	f := rig.NewFleet(t, rig.Shared(t), testsuite.Script(done))
	address, authority := likeCloud(t, f.Server)
	f.Server = &rig.Server{Address: address}
	f.Env = []string{"TEMPORAL_TLS_SERVER_CA_CERT_PATH=" + authority, "TEMPORAL_API_KEY=another-key"}
	if refused := f.Command("list"); refused.Wait(t) == 0 || !strings.Contains(refused.Stderr(), "unauthorized") {
		t.Errorf("with another key: %s", refused.Stderr())
	}

	f.Env[1] = "TEMPORAL_API_KEY=" + apiKey
	f.Config.Telemetry.Listen = rig.FreeAddress(t)
	f.Worker()
	awaitReadiness(t, f.Config.Telemetry.Listen, http.StatusOK)
	for _, line := range []string{"run hello --id over-tls --workspace " + f.Workspace, "transcript over-tls", "usage"} {
		if command := f.Command(strings.Fields(line)...); command.Wait(t) != 0 {
			t.Errorf("reckon %s: %s", line, command.Stderr())
		}
	}
}
