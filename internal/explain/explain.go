// Package explain words, for a person, what the proxy would do with requests. It only writes to what it is given.
package explain

import (
	"fmt"
	"io"
	"strings"

	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/models"
	"github.com/thermos-proxy/thermos/internal/tokens"
	"github.com/thermos-proxy/thermos/metrics/cachemodel"
	"github.com/thermos-proxy/thermos/proxy"
)

// Changes lists what would change in one request.
func Changes(w io.Writer, profile string, e proxy.Explanation) {
	fmt.Fprintf(w, "A %s request for %q, under the profile %s.\n", e.Client.Dialect, e.Client.Model, profile)
	changes := changesOf(e)
	switch {
	case len(changes) > 0:
		fmt.Fprintf(w, "thermos would:\n  - %s\n", strings.Join(changes, "\n  - "))
		fmt.Fprintf(w, "The prompt would go from about %d to %d tokens (counted with o200k_base).\n", count(e.Client), count(e.Sent))
	case e.Head.Alone:
		fmt.Fprintln(w, "This client looks after its own cache: thermos would forward it byte for byte.")
	default:
		fmt.Fprintln(w, "thermos would leave its prompt as it is.")
	}
}

func changesOf(e proxy.Explanation) []string {
	var changes []string
	add := func(format string, args ...any) { changes = append(changes, fmt.Sprintf(format, args...)) }
	if e.Head.MovedInstructions {
		add("move the instructions to a developer message, where they are cached")
	}
	if e.Deferred > 0 {
		add("defer %d of the %d tools behind %s", e.Deferred, len(e.Client.Tools), e.Head.Own.Search)
	}
	for _, t := range e.Head.Tools {
		if e.Head.Own.Has(t.Name) {
			add("declare the tool %s", t.Name)
		}
	}
	for _, edit := range e.Edits {
		var labels []string
		for _, shown := range edit.Shows {
			labels = append(labels, shown.Label)
		}
		if len(edit.Rules) > 0 {
			labels = append(labels, "added rules")
		}
		switch edit.Kind {
		case conv.Opening:
			add("open the conversation with: %s", strings.Join(labels, "; "))
		case conv.Cut:
			add("cut the result of the call %q", edit.Handle)
		case conv.ToolChange:
			add("add %d tools and remove %d by message", len(edit.Added), len(edit.Removed))
		default:
			add("append: %s", strings.Join(labels, "; "))
		}
	}
	if before, after := e.Client.Markers(&e.Client.Prompt), e.Sent.Markers(&e.Sent.Prompt); after > before {
		add("add cache markers: %d, beside the client's %d", after-before, before)
	}
	if e.Sent.CacheKey != e.Client.CacheKey {
		add("add a cache key")
	}
	return changes
}

// count returns about how many tokens a request's prompt has.
func count(v *conv.View) int {
	var text strings.Builder
	other := 0
	for _, t := range v.Tools {
		text.Write(t.Raw)
	}
	for _, messages := range [...][]*conv.Message{v.System, v.History} {
		for _, m := range messages {
			for _, b := range m.Blocks {
				visible := b.Text()
				text.WriteString(visible)
				other += max(b.Size-len(visible), 0)
			}
		}
	}
	n, err := tokens.Counter{}.Count(text.String())
	if err != nil {
		n = tokens.Estimate(text.Len())
	}
	return n + tokens.Estimate(other)
}

// Comparison says where a later request parts from an earlier one, going direct and through thermos.
func Comparison(w io.Writer, a, b proxy.Explanation, price models.Price, priced bool) {
	if !b.Continues {
		fmt.Fprintln(w, "The second request carries no reply to the first, so they count as two conversations.")
	}
	for _, way := range []struct {
		name string
		a, b *conv.View
	}{{"Direct", a.Client, b.Client}, {"Through thermos", a.Sent, b.Sent}} {
		difference := cachemodel.Diff(way.a, way.b, b.Abilities)
		if difference.Cause == "" {
			fmt.Fprintf(w, "%s: the second request only appends to the first.\n", way.name)
			if !b.Abilities.Automatic && way.a.Markers(&way.a.Prompt) == 0 {
				fmt.Fprintln(w, "  But the first has no cache marker, so none of it is cached.")
			}
			continue
		}
		fmt.Fprintf(w, "%s: %s, at %s.\n", way.name, difference.Cause.Advice().Title, difference.Where)
		if difference.Before != difference.After {
			fmt.Fprintf(w, "  before: %q\n  after:  %q\n", difference.Before, difference.After)
		}
		total := count(way.a)
		lost := total * difference.Lost / max(difference.Kept+difference.Lost, 1)
		fmt.Fprintf(w, "  About %d of %d tokens cannot be read from the cache", lost, total)
		if priced {
			fmt.Fprintf(w, ", which costs about $%.4f more", price.Cost(conv.Usage{CacheWrite: lost})-price.Cost(conv.Usage{CacheRead: lost}))
		}
		fmt.Fprintln(w, ".")
		if way.b == b.Sent {
			advise(w, difference.Cause.Advice())
		}
	}
	if changes := changesOf(b); len(changes) > 0 {
		fmt.Fprintf(w, "In the second request thermos would:\n  - %s\n", strings.Join(changes, "\n  - "))
	}
}

func advise(w io.Writer, advice cachemodel.Advice) {
	fmt.Fprintln(w, "  "+advice.Fix)
	if advice.Setting != "" {
		fmt.Fprintln(w, "  In the config file: "+advice.Setting)
	}
}
