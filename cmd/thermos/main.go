// Command thermos is a proxy for LLM APIs that keeps an agent's prompt cached.
// This package holds its flags, settings and wiring, a file for each command.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/alecthomas/kong"
)

// commands is the command line. A command's Run may take a context.Context,
// and a *kong.Context for its Stdout and Stderr.
type commands struct {
	Serve   ServeCmd   `cmd:"" help:"Serve the proxy until stopped."`
	Run     RunCmd     `cmd:"" help:"Run an agent through a proxy of its own."`
	Demo    DemoCmd    `cmd:"" help:"Show what thermos saves, with no key and no network."`
	Bench   BenchCmd   `cmd:"" help:"Measure cost and overhead."`
	Compare CompareCmd `cmd:"" help:"Compare direct and thermos at your provider, with your key and a cap."`
	Report  ReportCmd  `cmd:"" help:"Show what was spent and saved."`
	Explain ExplainCmd `cmd:"" help:"Show offline what thermos would send, or where two requests part."`
	Doctor  DoctorCmd  `cmd:"" help:"Check the settings, the store, the upstreams and this shell's agents."`
	Forget  ForgetCmd  `cmd:"" help:"Remove conversations from the ledger and the history."`
	Version VersionCmd `cmd:"" help:"Print the version."`
}

// exitCode ends the process with that code and no further message.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

const exitUsage = 2

func main() {
	dropEmptyVariables()
	os.Exit(execute(context.Background(), os.Args[1:], os.Stdout, os.Stderr))
}

func newParser(stdout, stderr io.Writer) *kong.Kong {
	return kong.Must(&commands{},
		kong.Name("thermos"),
		kong.Description("A proxy for LLM APIs that keeps an agent's prompt cached.\n\nExample:\n\n  thermos run -- claude"),
		kong.Writers(stdout, stderr),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 110}),
	)
}

// execute runs a command line and returns its exit code.
func execute(ctx context.Context, arguments []string, stdout, stderr io.Writer) int {
	if len(arguments) == 0 {
		arguments = []string{"--help"}
	}
	parsed, err := newParser(stdout, stderr).Parse(arguments)
	if err == nil {
		err = applyConfig(parsed)
	}
	if err != nil {
		fmt.Fprintln(stderr, "thermos:", err)
		return exitUsage
	}
	parsed.BindTo(ctx, (*context.Context)(nil))
	err = parsed.Run()
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if err != nil {
		fmt.Fprintln(stderr, "thermos:", err)
		return 1
	}
	return 0
}
