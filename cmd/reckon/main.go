// Command reckon runs LLM agents as Temporal workflows. See docs/cli.md.
package main

import (
	"os"

	"github.com/reckon/reckon/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
