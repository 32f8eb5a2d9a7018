package proxy

import (
	"bytes"
	"context"
	"fmt"

	"github.com/thermos-proxy/thermos/deferload"
	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/ledger"
)

// Explanation is what thermos would do with one request.
type Explanation struct {
	// Client is the request as given, and Sent as it would go upstream, in Body.
	Client, Sent *conv.View
	Body         []byte
	Abilities    conv.Abilities
	// Head is the one in force, and Edits are the request's new ones.
	Head  *conv.Head
	Edits []*conv.Edit
	// Continues means that the request was recognised as the conversation of the one before.
	Continues bool
	// Deferred counts the tools kept out of the head.
	Deferred int
}

// Explain plans requests in turn, for an upstream with the given profile, and
// sends nothing. The first counts as a conversation's first, and each later
// one as carrying the reply to the one before. It records them in the store.
func (p *Proxy) Explain(ctx context.Context, profile string, d conv.Dialect, bodies ...[]byte) ([]Explanation, error) {
	var all []Explanation
	var before *turn
	for i, body := range bodies {
		request, err := p.parser.Parse(d, body)
		if err != nil {
			return nil, fmt.Errorf("request %d: %w", i+1, err)
		}
		if before != nil {
			if err := before.thread.Prove(ctx, replyAt(request.History, len(before.view.History))); err != nil {
				return nil, err
			}
		}
		a := arrival{view: &request.View, abilities: p.options.Models.Abilities(profile, request.Model, d), now: p.options.Now(), unanswered: true}
		t, err := p.live.recall(ctx, a)
		if err != nil {
			return nil, err
		}
		continues := t.known()
		if err := t.settle(ctx); err != nil {
			return nil, err
		}
		e := Explanation{
			Client: a.view, Body: bytes.Join(request.Render(t.changes(request)).Segments, nil), Abilities: a.abilities,
			Head: t.situation.Head, Edits: t.decision.Edits, Continues: continues, Deferred: deferload.Deferred(t.situation),
		}
		sent, err := p.parser.Parse(d, e.Body)
		if err != nil {
			return nil, fmt.Errorf("request %d as rewritten: %w", i+1, err)
		}
		e.Sent, before = &sent.View, t
		all = append(all, e)
	}
	return all, nil
}

// replyAt describes the reply that starts at history[from] as if it had just been relayed.
func replyAt(history []*conv.Message, from int) ledger.Relayed {
	var relayed ledger.Relayed
	var text []byte
	var calls []conv.ToolCall
	for ; from < len(history) && history[from].Role == conv.Assistant; from++ {
		for _, b := range history[from].Blocks {
			switch relayed.IDs = append(relayed.IDs, b.ID); b.Kind {
			case conv.Text:
				text = append(text, b.Text()...)
			case conv.Call:
				calls = append(calls, conv.ToolCall{ID: b.ID, Name: b.Name, Arguments: []byte(b.Literal.String())})
			}
		}
	}
	relayed.Said = func() ([]byte, []conv.ToolCall) { return text, calls }
	return relayed
}
