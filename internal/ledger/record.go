package ledger

import (
	"context"
	"crypto/rand"
	"errors"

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

// Record makes a decision durable, with the records that Fix returned, as the thread's newest turn.
func (t *Thread) Record(ctx context.Context, d Decision, records []store.Record) error {
	parent := t.Newest()
	if t.repeats > 0 && len(d.Edits) == 0 && d.Epoch == parent.Epoch {
		return nil
	}
	turn := &Turn{
		ID: randomID(), Epoch: d.Epoch, Head: d.Head.ID, Credential: t.Credential, Steady: t.Steady, Exact: t.Exact,
		Time: t.Now.UTC(), Growth: t.Growth, Edits: d.Edits,
	}
	turn.Conversation = turn.ID
	if parent != nil {
		turn.Parent, turn.Conversation, turn.DropBlock = parent.ID, parent.Conversation, parent.DropBlock
		if t.repeats < maxRepeats {
			turn.ID = t.turnID(parent, len(t.View.History))
		}
	}
	if turn.Epoch.IsZero() {
		turn.Epoch = turn.ID
	}
	p, ok := t.ledger.heads.Get(d.Head.ID)
	if ok && !p.Form.IsZero() && (d.Epoch.IsZero() || !parent.Time.Truncate(formRefresh).Equal(t.Now.Truncate(formRefresh))) {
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

// Amend adds a turn for something that was learnt while the request was under
// way: a hidden round, or that its reasoning has to be dropped. The proofs of
// the reply so far move on to it.
func (t *Thread) Amend(ctx context.Context, dropBlock bool, edits ...*conv.Edit) error {
	if err := t.ledger.renderEdits(t.View.Dialect, edits); err != nil {
		return err
	}
	turn := *t.Newest()
	turn.ID, turn.Parent, turn.Amends = randomID(), turn.ID, true
	turn.Edits, turn.DropBlock = edits, turn.DropBlock || dropBlock
	_, err := t.write(ctx, &turn, t.proofRecords(t.proofs, &turn))
	return err
}

func (t *Thread) write(ctx context.Context, turn *Turn, with []store.Record) (bool, error) {
	value, err := marshal(turn)
	if err != nil {
		return false, err
	}
	records := append([]store.Record{{Key: turn.ID, Value: value, Mode: store.Claim}}, with...)
	claimed, err := t.ledger.store.Write(ctx, turn.Conversation, t.Now, records...)
	if claimed && err == nil {
		t.ledger.keep(turn, len(value))
		t.Turns = append(t.Turns, turn)
	}
	return claimed, err
}

func randomID() (id conv.Hash) {
	_, _ = rand.Read(id[:]) // It never fails.
	return id
}
