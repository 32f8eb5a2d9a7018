package metrics

import "github.com/thermos-proxy/thermos/internal/conv"

// The ledger continues a conversation only on proof, and a chat with no ids or
// signatures in it has none once its client changes something. To name that
// change, a likeness to an earlier request is enough: no prompt depends on it.

// likenesses returns two keys for a request with this history: one survives a
// change of head, and the other a change to any message but the last.
func likenesses(e *entry, history []*conv.Message) [2]conv.Hash {
	whole := e.Credential
	for _, m := range history {
		whole = whole.Then(m.Key)
	}
	head := conv.ExactOf(e.Client.Tools, e.Client.System).Sum()
	return [...]conv.Hash{whole, e.Credential.Then(head).Then(history[len(history)-1].Key)}
}

// previous returns the request that e continues, or an empty turn if none is remembered.
func (a *accountant) previous(e *entry) *turn {
	if before, ok := a.turns.Get(e.Parent); ok {
		return before
	}
	if e.Client != nil && e.Parent.IsZero() {
		history := e.Client.History
		if asked, _, _ := conv.NewestReply(history, len(history)); asked > 0 {
			for _, key := range likenesses(e, history[:asked]) {
				if before, ok := a.alike.Get(key); ok {
					return before
				}
			}
		}
	}
	return &turn{}
}

// remember keeps now for the request that will continue it.
func (a *accountant) remember(e *entry, now *turn) {
	if e.Turn.IsZero() {
		return
	}
	a.turns.Put(e.Turn, now, turnBytes)
	proves := func(b *conv.Block) bool { return b.Kind == conv.Call || b.Signed() }
	if e.Client != nil && len(e.Client.History) > 0 && !conv.Holds(e.Client.History, proves) {
		for _, key := range likenesses(e, e.Client.History) {
			a.alike.Put(key, now, turnBytes)
		}
	}
}
