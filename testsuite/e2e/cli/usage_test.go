package cli_test

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	commonpb "go.temporal.io/api/common/v1"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/reckon/reckon/internal/devserver/instance"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestBadUsageExitsTwoAndNamesTheCauseBeforeAnyServerStarts(t *testing.T) {
	u := newLoner(t, testsuite.Script())
	for _, bad := range []struct {
		user *user
		args []string
		want string
	}{
		{u, []string{"rnu"}, "run"},
		{u, []string{"run"}, "say what to do"},
		{u, []string{"run", "--wrokspace", "."}, "--wrokspace"},
		{u, []string{"run", "hi", "--continue", "--session", "s"}, "continue"},
		{u, []string{"run", "hi", "--workspace", "nowhere"}, "nowhere"},
		{u, []string{"run", "-f", u.write("cut.json", `{"prompt": "hi", `)}, "cut.json"},
		{u, []string{"run", "-f", u.write("typo.yaml", "prompt: hi\nbudget: {max_trns: 3}\n")}, "budget.max_trns: unknown key"},
		{u, []string{"run", "-f", u.write("late.yaml", "prompt: hi\nbudget: {deadline: 2027-01-01}\n")}, "budget.deadline: expected a time"},
		{u, []string{"run", "-f", u.write("big.json", `{"prompt": "`+strings.Repeat("x", 1<<20)+`"}`)}, "1 MiB"},
		{u, []string{"run", "-f", "/dev/zero"}, "1 MiB"},
		{u, []string{"list", "--config", "big.json"}, "1 MiB"},
		{u, []string{"list", "--state", "asleep"}, "needs_approval"},
		{u.configure("commands: {networks: true}"), []string{"list"}, "commands.networks"},
		{u.with("RECKON_MODEL="), []string{"run", "hi"}, "the endpoint has: scripted"},
		{u.configure("models: {default: {model: m, api_key_env: ABSENT_KEY}}"), []string{"run", "hi"}, "ABSENT_KEY"},
	} {
		p := bad.user.do(2, bad.args...)
		if expect.Contains(t, p.Stderr(), bad.want); p.Stdout() != "" {
			t.Errorf("%v printed a result: %s", bad.args, p.Stdout())
		}
	}
	expect.Contains(t, u.do(0, "version").Stdout(), "full build")
	expect.Contains(t, u.do(0, "completion", "bash").Stdout(), "complete")
	if _, err := instance.Find(u.dataDir); err == nil {
		t.Error("a server was started")
	}
}

func TestEncryptedRunIsReadThroughTheCodecEndpoint(t *testing.T) {
	u := newUser(t, testsuite.Script(testsuite.Say("the secret answer")))
	u = u.configure("encryption: {keys: [{id: one, env: KEY}]}").with("KEY=" + strings.Repeat("A", 43) + "=")
	u.do(0, "run", "hi", "--id", "sealed")
	expect.Contains(t, u.status("sealed").Result.Text, "the secret answer")

	sealed := lastResult(t, u, "sealed")
	if plain := string(sealed.GetPayloads()[0].GetData()); strings.Contains(plain, "secret") {
		t.Fatalf("the history holds %s", plain)
	}
	address := u.start("codec", "--listen", "127.0.0.1:0").Await(t, `ready address=(\S+)\n`)[1]
	response, err := http.Post("http://"+address+"/decode", "application/json", strings.NewReader(protojson.Format(sealed)))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if err := protojson.Unmarshal(body, sealed); err != nil {
		t.Fatalf("%v: %s", err, body)
	}
	expect.Contains(t, string(sealed.GetPayloads()[0].GetData()), "the secret answer")
}

func lastResult(t *testing.T, u *user, id string) *commonpb.Payloads {
	events := rig.History(t, u.temporal(), id)
	return events[len(events)-1].GetWorkflowExecutionCompletedEventAttributes().GetResult()
}

func TestDemoShowsBothRecoveriesAndLeavesNothing(t *testing.T) {
	rig.Long(t)
	u := newLoner(t, testsuite.Script())
	temp := t.TempDir()
	expect.Contains(t, u.with("TMPDIR="+temp).do(0, "demo").Stdout(),
		"scripted", "kill -9", "v42 is live", "lines in deploys.log: 1", "cannot tell whether", "charges at the payment service: 1")
	if left, _ := os.ReadDir(temp); len(left) > 0 || len(u.model.Requests()) > 0 {
		t.Errorf("the demo left %v, and asked the user's model %d times", left, len(u.model.Requests()))
	}
}
