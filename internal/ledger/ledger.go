// Package ledger records what thermos decided for each turn of a conversation
// and recalls it when the conversation comes back.
//
// A conversation is a tree of immutable turns. A request continues a turn only
// by proof: it must carry a reply that thermos relayed. The ledger holds heads,
// attachments, byte ranges and hidden rounds, and no user message, tool result
// or credential. It touches nothing but its store.
package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/ledger/store"
	"github.com/thermos-proxy/thermos/internal/memo"
	"github.com/thermos-proxy/thermos/internal/wire"
)

// Ledger is safe for concurrent use.
type Ledger struct {
	store  store.Store
	parser *wire.Parser
	// Turns and heads never change, so a copy in memory is never stale. Proofs
	// are always read from the store: that is what makes forgetting immediate.
	turns *memo.Cache[conv.Hash, *Turn]
	heads *memo.Cache[conv.Hash, *pinned]
}

const turnBudget, headBudget = 48 << 20, 48 << 20

// New returns a ledger kept in s.
func New(s store.Store, parser *wire.Parser) *Ledger {
	return &Ledger{s, parser, memo.New[conv.Hash, *Turn](turnBudget), memo.New[conv.Hash, *pinned](headBudget)}
}

// Tag is a random text that is the same for as long as the store lasts.
func (l *Ledger) Tag() string { return l.store.Tag() }

// Credential returns a hash that stands for a credential. It is salted, so that it says nothing outside this store.
func (l *Ledger) Credential(secret string) conv.Hash { return conv.SumStrings(l.Tag(), secret) }

// Turn is the record of one request. Its JSON is part of the ledger's format.
type Turn struct {
	ID           conv.Hash `json:"-"`
	Parent       conv.Hash `json:"parent,omitzero"`
	Conversation conv.Hash `json:"conversation"`
	// Epoch is the turn that opened Head.
	Epoch conv.Hash `json:"epoch"`
	Head  conv.Hash `json:"head"`
	// Credential, Steady and Exact say who asked, and with what head.
	Credential conv.Hash `json:"credential"`
	Steady     conv.Hash `json:"steady"`
	Exact      conv.Hash `json:"exact"`
	Time       time.Time `json:"time"`
	// Growth is how the client's history stood.
	Growth Growth `json:"growth"`
	// Amends means that the turn adds to its parent's request and is none of its own.
	Amends bool `json:"amends,omitzero"`
	// DropBlock means that the provider has to be asked to drop reasoning that no longer matches.
	DropBlock bool         `json:"drop_block,omitzero"`
	Edits     []*conv.Edit `json:"edits,omitempty"`
}

func marshal(record any) ([]byte, error) {
	return json.Marshal(record, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// turn returns the turn with the given id, or nil if there is none.
func (l *Ledger) turn(ctx context.Context, d conv.Dialect, id conv.Hash) (*Turn, error) {
	if t, ok := l.turns.Get(id); ok {
		return t, nil
	}
	values, err := l.store.Read(ctx, id)
	if err != nil || values[0] == nil {
		return nil, err
	}
	t := &Turn{ID: id}
	if err := json.Unmarshal(values[0], t); err != nil {
		return nil, fmt.Errorf("turn %s is damaged: %w", id, err)
	}
	if err := l.parseEdits(d, t.Edits); err != nil {
		return nil, fmt.Errorf("turn %s is damaged: %w", id, err)
	}
	l.keep(t, len(values[0]))
	return t, nil
}

// keep holds a turn in memory, where it takes its record's size as text and again as blocks.
func (l *Ledger) keep(t *Turn, size int) { l.turns.Put(t.ID, t, 2*size) }

// eachDefinition calls visit on every tool that the edits give the model.
func eachDefinition(edits []*conv.Edit, visit func(*conv.Definition)) {
	for _, e := range edits {
		for i := range e.Added {
			visit(&e.Added[i])
		}
		if e.Round == nil {
			continue
		}
		for _, answer := range e.Round.Answers {
			for i := range answer.Loads {
				visit(&answer.Loads[i])
			}
		}
	}
}

// renderEdits fixes the bytes of new edits, and parses them as a later process
// would, so that a conversation is sent the same way before and after a restart.
func (l *Ledger) renderEdits(d conv.Dialect, edits []*conv.Edit) error {
	eachDefinition(edits, func(def *conv.Definition) {
		if def.Tool != nil {
			def.JSON = string(wire.EncodeTool(d, def.Tool))
		}
	})
	return l.parseEdits(d, edits)
}

func (l *Ledger) parseEdits(d conv.Dialect, edits []*conv.Edit) (err error) {
	eachDefinition(edits, func(def *conv.Definition) {
		if def.JSON != "" && err == nil {
			def.Tool, err = l.parser.Tool(d, []byte(def.JSON))
		}
	})
	for _, e := range edits {
		if e.Text != "" {
			e.Block = conv.NewText(e.Text)
		}
		if e.Round == nil {
			continue
		}
		for i, answer := range e.Round.Answers {
			e.Round.Answers[i].Block = conv.NewText(answer.Text)
		}
		e.Round.Output = make([]*conv.Message, len(e.Round.JSON))
		for i := 0; i < len(e.Round.JSON) && err == nil; i++ {
			e.Round.Output[i], err = l.parser.Message(d, []byte(e.Round.JSON[i]))
		}
	}
	return err
}
