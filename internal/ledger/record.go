package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/ledger/store"
)

// ErrRaced means that another request recorded this turn first. Its turn has
// joined the thread: decide again, on top of it.
var ErrRaced = errors.New("the turn was recorded by another request")

// Decision is what thermos decided for one request.
type Decision struct {
	Head *conv.Head
	// Epoch is the turn that opened Head, or zero if this request does.
	Epoch conv.Hash
	Edits []*conv.Edit
}

// Fix settles the bytes of a decision: afterwards its head and edits are as
// any later process will read them. It returns what Record has to write.
func (t *Thread) Fix(d *Decision) ([]store.Record, error) {
	if err := t.ledger.renderEdits(t.View.Dialect, d.Edits); err != nil || !d.Epoch.IsZero() {
		return nil, err
	}
	p, records, err := t.ledger.pin(t.View.Dialect, d.Head)
	if err != nil {
		return nil, err
	}
	d.Head = p.Head
	return records, nil
}

// A turn that decides nothing is stored all the same once in so many turns, or
// in so long. That keeps the search for a proof short, and the conversation alive.
const (
	maxUnstored   = 8
	storeInterval = time.Minute
)

// Record makes a decision the thread's newest turn, and durable with the records that Fix returned.
func (t *Thread) Record(ctx context.Context, d Decision, records []store.Record) error {
	parent := t.Newest()
	decides := parent == nil || len(d.Edits) > 0 || d.Epoch != parent.Epoch
	if t.repeats > 0 && !decides {
		return nil
	}
	id := randomID()
	turn := &Turn{
		ID: id, Conversation: id, Request: id, Epoch: d.Epoch, Head: d.Head.ID, Edits: d.Edits,
		Credential: t.Credential, Steady: t.Steady, Exact: t.Exact, Time: t.Now.UTC(), Growth: t.Growth,
	}
	due := parent == nil || !parent.Time.Truncate(storeInterval).Equal(t.Now.Truncate(storeInterval))
	if parent != nil {
		turn.Parent, turn.Follows, turn.Conversation = parent.stored(), parent.Request, parent.Conversation
		turn.DropBlock = parent.DropBlock
		if !decides && !due && t.goesOnFrom(parent) {
			turn.unstored, t.Turns = parent.unstored+1, append(t.Turns, turn)
			return nil
		}
		if t.repeats < maxRepeats {
			turn.ID = t.turnID(parent, len(t.View.History))
		}
	}
	if turn.Epoch.IsZero() {
		turn.Epoch = turn.ID
	}
	if p, ok := t.ledger.heads.Get(d.Head.ID); ok && !p.Form.IsZero() && (due || d.Epoch.IsZero()) {
		records = append(records, t.formRecord(p))
	}
	if claimed, err := t.write(ctx, turn, records); claimed || err != nil {
		return err
	}
	winner, err := t.ledger.turn(ctx, t.View.Dialect, turn.ID)
	if winner == nil {
		return errors.Join(errGone, err)
	}
	t.Turns, t.Seen = append(t.Turns, winner), len(t.View.History)
	t.repeats++
	return ErrRaced
}

// goesOnFrom reports whether the request is a plain step in a tool loop that
// this process has been serving. Only then is it sure that any other process
// will find an id in the store that is recent, and that this client may use.
func (t *Thread) goesOnFrom(parent *Turn) bool {
	return t.looping && t.Growth.Reuse&1 != 0 && parent.unstored < maxUnstored && !parent.unproven &&
		parent.Credential == t.Credential && parent.Steady == t.Steady
}

// Amend adds a turn for something that was learnt while the request was under
// way, such as a hidden round, or that its reasoning has to be dropped. The
// proofs of the reply so far move on to it.
func (t *Thread) Amend(ctx context.Context, dropBlock bool, edits ...*conv.Edit) error {
	if err := t.ledger.renderEdits(t.View.Dialect, edits); err != nil {
		return err
	}
	turn := *t.Newest()
	turn.ID, turn.Parent, turn.unstored, turn.unproven = randomID(), turn.stored(), 0, false
	turn.Edits, turn.DropBlock = edits, turn.DropBlock || dropBlock
	if _, err := t.write(ctx, &turn, t.proofRecords(t.proofs, &turn)); err != nil {
		return err
	}
	t.remember(t.proofs[:t.identified], &turn)
	return nil
}

func (t *Thread) write(ctx context.Context, turn *Turn, with []store.Record) (bool, error) {
	value, err := marshal(turn)
	if err != nil {
		return false, err
	}
	records := append([]store.Record{{Key: turn.ID, Value: value, Mode: store.Claim}}, with...)
	claimed, err := t.ledger.store.Write(ctx, turn.Conversation, t.Now, records...)
	if claimed && err == nil {
		t.ledger.turns.Put(turn.ID, turn, turn.size())
		t.Turns = append(t.Turns, turn)
	}
	return claimed, err
}

func randomID() (id conv.Hash) {
	_, _ = rand.Read(id[:]) // It never fails.
	return id
}
