package worker_test

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/reckon/reckon/worker"
)

// A program can load the operator's file, and add to it before it calls New.
func ExampleLoadConfig() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "reckon.yaml")
	const settings = `
task_queue: ${SHOP_QUEUE:-support}
permissions:
  ask: ["run_command(git push*)"]
`
	if err := os.WriteFile(file, []byte(settings), 0o600); err != nil {
		log.Fatal(err)
	}

	config, err := worker.LoadConfig(file)
	if err != nil {
		log.Fatal(err)
	}
	config.Permissions.Ask = append(config.Permissions.Ask, "refund")
	fmt.Printf("%s %q\n", config.TaskQueue, config.Permissions.Ask)
	// Output: support ["run_command(git push*)" "refund"]
}

// Settings that are written in Go encode as a file that the reckon command can read. These give a
// model a price and a fallback, and each tenant a limit.
func ExampleConfig() {
	config := worker.Config{
		Models: map[string]worker.Model{
			"default": {Model: "large", Price: &worker.Price{Input: 3, Output: 15}, Fallback: []string{"local"}},
			"local":   {Model: "small", BaseURL: "http://localhost:11434/v1", Price: &worker.Price{}},
		},
		Tenants: map[string]worker.Tenant{"*": {MonthlyCostUSD: new(50.0)}},
	}
	if err := json.NewEncoder(os.Stdout).Encode(config); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"models":{"default":{"model":"large","fallback":["local"],"price":{"input":3,"output":15}},"local":{"model":"small","base_url":"http://localhost:11434/v1","price":{"input":0,"output":0}}},"tenants":{"*":{"monthly_cost_usd":50}}}
}

// A command hook formats the workspace after each change to a file.
func ExampleHooks() {
	format := worker.HookGroup{
		Matcher: "write_file|edit_file",
		Hooks:   []worker.HookCommand{{Command: "gofmt -w .", Timeout: 30}},
	}
	config := worker.Config{Hooks: worker.Hooks{"PostToolUse": {format}}}
	if err := json.NewEncoder(os.Stdout).Encode(config); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"hooks":{"PostToolUse":[{"matcher":"write_file|edit_file","hooks":[{"command":"gofmt -w .","timeout":30}]}]}}
}
