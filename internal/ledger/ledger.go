// Package ledger records what thermos decided for each turn of a conversation
// and recalls it when the conversation comes back.
//
// A conversation is a tree of immutable turns. A request continues a turn only
// by proof: it must carry a reply that thermos relayed. The ledger holds heads,
// attachments, byte ranges and hidden rounds, and no user message, tool result
// or credential. It touches nothing but its store.
//
// Most turns of a tool loop decide nothing. Such a turn stays in memory: any
// process that knows only an earlier reply of the conversation sends the same bytes.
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
	// Turns and heads never change, so a copy in memory is never stale.
	turns *memo.Cache[conv.Hash, *Turn]
	heads *memo.Cache[conv.Hash, *pinned]
	// proofs are those that this process made.
	proofs *memo.Cache[conv.Hash, *Turn]
}

const turnBudget, headBudget, proofBudget = 24 << 20, 32 << 20, 8 << 20

// New returns a ledger kept in s.
func New(s store.Store, parser *wire.Parser) *Ledger {
	return &Ledger{
		store: s, parser: parser, turns: memo.New[conv.Hash, *Turn](turnBudget),
		heads: memo.New[conv.Hash, *pinned](headBudget), proofs: memo.New[conv.Hash, *Turn](proofBudget),
	}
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
	// Request identifies the client's request, which may make further turns while it is under way. Follows is the one before it.
	Request conv.Hash `json:"request"`
	Follows conv.Hash `json:"follows,omitzero"`
	// DropBlock means that the provider has to be asked to drop reasoning that no longer matches.
	DropBlock bool         `json:"drop_block,omitzero"`
	Edits     []*conv.Edit `json:"edits,omitempty"`

	// unstored counts the turns up to this one that are in memory only. Such a turn is no other's Parent.
	unstored int
	// unproven means that the store did not take the proofs of this turn's reply.
	unproven bool
}

// stored returns the id of the turn or, if the store lacks it, of the one that stands for it there.
func (t *Turn) stored() conv.Hash {
	if t.unstored > 0 {
		return t.Parent
	}
	return t.ID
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
	l.turns.Put(id, t, t.size())
	return t, nil
}

// size is about what a turn takes in memory.
func (t *Turn) size() int {
	size := 400
	for _, e := range t.Edits {
		size += e.Size()
	}
	return size
}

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
		if e.Kind == conv.Announcement {
			e.Message = wire.Announce(d, e.Block)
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
