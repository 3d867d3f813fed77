//go:build interop

package production

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func init() { newStore = func(t *testing.T) string { return rig.Database(t) } }

// postgres is a server of the test's own, which it may crash.
type postgres struct {
	t            *testing.T
	url, control string
}

func startPostgres(t *testing.T) postgres {
	hold := newHold(t)
	script := `echo "$RECKON_TEST_POSTGRES $RECKON_TEST_POSTGRES_CONTROL"; while [ -e "$0" ]; do sleep 0.2; done`
	holder := rig.Spawn(t, nil, filepath.Join(rig.Repository(), ".ci", "with-postgres"), "sh", "-c", script, hold)
	t.Cleanup(func() {
		expect.NoError(t, os.Remove(hold))
		holder.Wait(t)
	})
	said := holder.Await(t, `(postgres://\S+) (\S+)\n`)
	return postgres{t, said[1], said[2]}
}

// do is "crash" or "start".
func (p postgres) do(action string) {
	p.t.Helper()
	if control := rig.Spawn(p.t, nil, p.control, action); control.Wait(p.t) != 0 {
		p.t.Fatalf("%s PostgreSQL: %s", action, control.Stderr())
	}
}

// stockTemporal is the Temporal CLI's server, set up by the files that docker-compose.yml uses.
type stockTemporal struct {
	rig.Server
	t       *testing.T
	program string
	args    []string
}

func startTemporal(t *testing.T) *stockTemporal {
	s := &stockTemporal{t: t, program: cmp.Or(os.Getenv("RECKON_TEST_TEMPORAL"), "temporal")}
	s.Address = rig.FreeAddress(t)
	host, port, _ := net.SplitHostPort(s.Address)
	s.args = []string{"server", "start-dev", "--headless", "--ip", host, "--port", port, "--db-filename", filepath.Join(t.TempDir(), "temporal.db")}
	var dynamic map[string][]struct{ Value json.RawMessage }
	expect.NoError(t, yaml.Unmarshal([]byte(rig.ReadFile(t, deployed("compose/dynamic.yaml"))), &dynamic))
	for key, values := range dynamic {
		s.args = append(s.args, "--dynamic-config-value", fmt.Sprintf("%s=%s", key, values[0].Value))
	}
	s.start()
	env := []string{"TEMPORAL_ADDRESS=" + s.Address, "PATH=" + filepath.Dir(s.program) + ":" + os.Getenv("PATH")}
	if setup := rig.Spawn(t, env, "sh", deployed("namespace.sh")); setup.Wait(t) != 0 {
		t.Fatalf("namespace.sh: %s", setup.Stderr())
	}
	return s
}

func (s *stockTemporal) start() {
	s.t.Helper()
	s.Process = rig.Spawn(s.t, nil, s.program, s.args...)
	s.Await(s.t, `Server: `)
}

func deployed(name string) string { return filepath.Join(rig.Repository(), "deploy", name) }
