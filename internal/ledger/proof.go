package ledger

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/ledger/store"
	"github.com/thermos-proxy/thermos/internal/wire"
)

// A proof points from something that a reply held to the turn that led to it.
// The best is an id or a signature that the provider issued. Failing that it
// is a hash of the history and the reply, which two users of one app may
// share, and so is scoped to one credential and one head.

// minIDLength is the length from which an issued id is taken to be unique.
const minIDLength = 16

// openingLength is how much of an interrupted reply's text identifies it, spaces aside.
const openingLength = 16

// unique reports whether an id can stand for its reply. Some servers build
// ids of any length from the tool's name and a counter.
func unique(id, tool string) bool {
	return len(id) >= minIDLength && (tool == "" || !strings.Contains(id, tool) || len(id)-len(tool) >= minIDLength)
}

func (t *Thread) idKey(id string) conv.Hash {
	return conv.SumStrings("id", t.View.Dialect.String(), conv.BareID(id))
}

// idKeys returns the keys of a reply's unique ids, the last first, and whether one is a call's.
func (t *Thread) idKeys(reply []*conv.Message) (keys []conv.Hash, called bool) {
	// Any one finds the turn. A few guard against a client that rewrites some.
	const enough = 3
	for _, m := range slices.Backward(reply) {
		for _, b := range slices.Backward(m.Blocks) {
			if (b.Kind == conv.Call || b.Kind == conv.Reasoning) && unique(b.ID, b.Name) && len(keys) < enough {
				keys, called = append(keys, t.idKey(b.ID)), called || b.Kind == conv.Call
			}
		}
	}
	return keys, called
}

// said is what a reply told the client, in a form that survives its trimming, splitting and joining.
type said struct {
	text  string
	calls conv.Hash
}

func squeeze(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return -1
		}
		return r
	}, text)
}

func saidIn(reply []*conv.Message) said {
	var s said
	var text strings.Builder
	for _, m := range reply {
		for _, b := range m.Blocks {
			switch b.Kind {
			case conv.Text:
				text.WriteString(b.Text())
			case conv.Call:
				s.calls = s.calls.Then(b.Sum)
			}
		}
	}
	s.text = squeeze(text.String())
	return s
}

// saidKeys returns the key of a whole reply to the first n blocks of the history, and that of its opening words.
func (t *Thread) saidKeys(scope conv.Hash, n int, s said) (whole, opening conv.Hash) {
	base := conv.SumStrings("said", t.View.Dialect.String()).Then(scope).Then(t.content.key(n))
	return base.Then(conv.SumText(s.text)).Then(s.calls), base.Then(conv.SumText(s.text[:min(len(s.text), openingLength)]))
}

// Relayed is what the client has been given of the reply since the last call of Prove.
type Relayed struct {
	// IDs are those that the provider issued.
	IDs []string
	// Said returns the whole reply so far. It is set once the reply has ended.
	Said func() ([]byte, []conv.ToolCall)
	// Interrupted means that it ended early, so that the client may keep any part of it.
	Interrupted bool
}

// Prove records that a request which carries this reply continues the newest turn.
func (t *Thread) Prove(ctx context.Context, r Relayed) error {
	known := len(t.proofs)
	for _, id := range r.IDs {
		if unique(id, "") {
			t.proofs = append(t.proofs, t.idKey(id))
		}
	}
	t.identified = len(t.proofs)
	if r.Said != nil {
		t.proofs = append(t.proofs, t.saidProof(r)...)
	}
	turn, keys := t.Newest(), t.proofs[known:]
	switch {
	case len(keys) == 0:
		return nil
	case turn.unstored > 0 && len(t.proofs) > t.identified:
		// Without its record, a reply that has no call's id could be taken for a fork's.
		return t.Amend(ctx, false)
	case turn.unstored == 0 && t.failed == nil:
		_, t.failed = t.ledger.store.Write(ctx, turn.Conversation, t.Now, t.proofRecords(keys, turn)...)
	}
	if t.failed != nil {
		unproven := *turn
		unproven.unproven, turn = true, &unproven
	}
	t.remember(t.proofs[known:t.identified], turn)
	return t.failed
}

// remember keeps proofs in memory. They must be ids: another process may point a hash elsewhere.
func (t *Thread) remember(proofs []conv.Hash, turn *Turn) {
	// A proof keeps its turn in memory.
	size := turn.size()
	for _, key := range proofs {
		t.ledger.proofs.Put(key, turn, size)
	}
}

func (t *Thread) saidProof(r Relayed) []conv.Hash {
	text, calls := r.Said()
	if len(text)+len(calls) == 0 && r.Interrupted || !r.Interrupted && slices.ContainsFunc(calls, func(c conv.ToolCall) bool { return unique(c.ID, c.Name) }) {
		return nil
	}
	s := said{text: squeeze(string(text))}
	for _, c := range calls {
		s.calls = s.calls.Then(wire.SumCall(c))
	}
	history := t.View.History
	end := conv.Unfinished(history)
	forms := []said{s}
	if prefill := saidIn(history[end:]); prefill.text != "" {
		forms = append(forms, said{prefill.text + s.text, s.calls})
	}
	// The client may take its last blocks back, though not all that it has added since the last reply.
	_, replied, _ := conv.NewestReply(history, end)
	longest := t.content.before[end]
	shortest := min(longest, max(longest-maxTemporary, t.content.before[replied]+1))
	var keys []conv.Hash
	// And it may strip the signatures that gave the narrower scope.
	for _, scope := range slices.Compact([]conv.Hash{t.scope, t.Credential.Then(t.Steady)}) {
		for n := shortest; n <= longest; n++ {
			for _, form := range forms {
				whole, opening := t.saidKeys(scope, n, form)
				if keys = append(keys, whole); r.Interrupted && len(form.text) > openingLength {
					keys = append(keys, opening)
				}
			}
		}
	}
	return keys
}

func (t *Thread) proofRecords(keys []conv.Hash, turn *Turn) []store.Record {
	records := make([]store.Record, len(keys))
	for i, key := range keys {
		records[i] = store.Record{Key: key, Value: turn.ID[:], Mode: store.Point}
	}
	return records
}
