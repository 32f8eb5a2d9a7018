package main

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/thermos-proxy/thermos/bench"
)

// DemoCmd shows what thermos saves, on a simulated provider.
type DemoCmd struct{}

// Help gives an example.
func (DemoCmd) Help() string {
	return "It needs no key and no network.\n\nExample:\n\n  thermos demo"
}

// Run plays one session with each of a few clients, direct and through thermos.
func (DemoCmd) Run(ctx context.Context, cli *kong.Context) error {
	shown := regexp.MustCompile(`^(habit/(tidy|no-markers|clock|shuffled|changing)|tools/mcp)/messages$`)
	workloads := bench.Select(bench.Workloads(nil, 1), shown)
	fmt.Fprintf(cli.Stdout, "One coding session of %d turns on a simulated %s, played by %d clients.\n\n",
		len(workloads[0].Sessions[0].Turns), workloads[0].Setup.Model, len(workloads))
	report, err := bench.Run(ctx, workloads, bench.Options{Targets: []bench.Target{thermosTarget()}})
	if err != nil {
		return err
	}
	return writeDemo(cli.Stdout, workloads, report)
}

func writeDemo(w io.Writer, workloads []*bench.Workload, report bench.Report) error {
	const barWidth = 32
	dearest := 0.0
	for _, result := range report.Results {
		for _, m := range result.Measures {
			if m.Failed > 0 {
				return fmt.Errorf("%s failed through %s: %s", result.Workload, m.Target, m.Failure)
			}
			dearest = max(dearest, m.Cost)
		}
	}
	var text strings.Builder
	for i, result := range report.Results {
		fmt.Fprintf(&text, "A client that %s\n", workloads[i].About)
		for j, m := range result.Measures {
			bar := strings.Repeat("█", max(1, int(barWidth*m.Cost/dearest+0.5)))
			line := fmt.Sprintf("  %-8s %-*s $%.2f  %3.0f%% cached", m.Target, barWidth, bar, m.Cost, 100*m.HitRate)
			if j > 0 {
				line += fmt.Sprintf("  %+.0f%% cost", 100*(m.VsDirect-1))
			}
			fmt.Fprintln(&text, strings.TrimRight(line+"  "+m.Faults(), " "))
		}
		text.WriteString("\n")
	}
	text.WriteString("Costs are simulated, from list prices and the provider's documented cache rules.\n" +
		"Every workload: thermos bench\nYour own agent: thermos run -- AGENT\n")
	_, err := io.WriteString(w, text.String())
	return err
}
